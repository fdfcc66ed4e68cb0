"""This module keeps the daemon the only one of its home, and handles its log and its exit."""

import asyncio
import logging
import os
import signal
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from logging.handlers import RotatingFileHandler

import msgspec

from relayd.common.home import Home
from relayd.daemon.open_files import raise_open_file_limit
from relayd.daemon.process import terminate_daemon
from relayd.daemon.record import FAILURE_FILE, DaemonOptions, DaemonRecord, running_daemon
from relayd.daemon.runtime import Runtime, acquire_lock, remove_file, running_links
from relayd_auth.errors import Refused, RelaydError
from relayd_auth.files import write_atomically
from relayd_sync.util.threads import fixed_pool

logger = logging.getLogger("relayd")

LOG_BYTES = 1024 * 1024
OLD_LOGS = 2
_THREADS = 12  # for work that blocks, such as running tmux
_SYNC_MAY_HOLD_LINKS_S = 120.0


class Daemon:
    def __init__(self, runtime: Runtime, options: DaemonOptions) -> None:
        self.runtime = runtime
        self.record = DaemonRecord.of_this_process(options)

    async def serve(self, *, detached: bool) -> None:
        """Announce that the daemon serves, and return when it is told to stop."""
        runtime, stopping = self.runtime, asyncio.Event()
        for signal_number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(signal_number, stopping.set)
        options = self.record.options
        if (
            await runtime.store.read(lambda n: n.setting("daemon", DaemonOptions, DaemonOptions()))
            != options
        ):
            await runtime.store.write(lambda node: node.set_setting("daemon", options))
        runtime.jobs.every(1.0, "watching the store", runtime.store.check_for_changes)
        with open(runtime.home.daemon_record, "wb") as file:
            file.write(msgspec.json.encode(self.record))
        logger.info("relayd %s is serving, as process %d", self.record.version, self.record.pid)
        if detached:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
        await stopping.wait()
        logger.info("stopping")


@asynccontextmanager
async def exclusive_daemon(
    home: Home, options: DaemonOptions, *, detached: bool
) -> AsyncIterator[Daemon]:
    # Both locks are held until the process ends.
    running = running_daemon(home)
    if running and running.outdated():
        terminate_daemon(home)
    if await acquire_lock(home.daemon_lock, 0.5) is None:
        running = running_daemon(home)
        raise Refused(
            f"A daemon already serves {home.path}"
            + (f", as process {running.pid}." if running else "."),
            "Use that one, or stop it with `relayd down`.",
        )
    raise_open_file_limit(home)
    remove_file(home.daemon_record)
    remove_file(home / FAILURE_FILE)
    _configure_logging(home, to_stderr=not detached)
    if await acquire_lock(home.links_lock, _SYNC_MAY_HOLD_LINKS_S) is None:
        raise RelaydError("A `relayd sync` is still using the links.", "End it, and try again.")
    asyncio.get_running_loop().set_default_executor(fixed_pool(_THREADS, "blocking"))
    sys.setswitchinterval(0.001)  # a busy store thread would delay each frame by the default 5 ms
    try:
        async with running_links(home, options.listen) as runtime:
            yield Daemon(runtime, options)
    except RelaydError as error:
        with suppress(OSError):
            write_atomically(home / FAILURE_FILE, f"{error.cause}\n{error.next_step}".encode())
        raise
    finally:
        with suppress(OSError):
            remove_file(home.daemon_record)


def _configure_logging(home: Home, *, to_stderr: bool) -> None:
    file = RotatingFileHandler(home.daemon_log, maxBytes=LOG_BYTES, backupCount=OLD_LOGS)
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s",
        handlers=[file, *([logging.StreamHandler()] if to_stderr else [])],
    )
    logging.raiseExceptions = False  # a full disk must not add a traceback to every line
    logger.setLevel(logging.INFO)
    logging.getLogger("asyncio").setLevel(logging.ERROR)

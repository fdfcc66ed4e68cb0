"""The daemon's own life: being the only one, its log, its periodic work and its end."""

import asyncio
import logging
import os
import signal
import sys
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from datetime import UTC
from logging.handlers import RotatingFileHandler

import msgspec
from apscheduler.schedulers.asyncio import AsyncIOScheduler

import relayd
from relayd.daemon.process import end_daemon
from relayd.daemon.record import FAILURE_FILE, Options, Record, running_daemon
from relayd.daemon.runtime import Runtime, remove, running_links, take_lock
from relayd.home import Home
from relayd_auth.errors import Refused, RelaydError
from relayd_auth.files import write_atomically

logger = logging.getLogger("relayd")

LOG_BYTES = 1024 * 1024
OLD_LOGS = 2
_SYNC_MAY_HOLD_LINKS_S = 120.0


class Daemon:
    def __init__(self, runtime: Runtime, options: Options) -> None:
        self.runtime = runtime
        self.record = Record(os.getpid(), relayd.__version__, time.time(), options)
        # A laptop that wakes runs each overdue job once.
        self.scheduler = AsyncIOScheduler(
            timezone=UTC, job_defaults={"coalesce": True, "misfire_grace_time": None}
        )

    async def serve(self, *, detached: bool) -> None:
        """Announce that the daemon serves, and return when it is told to stop."""
        runtime, stopping = self.runtime, asyncio.Event()
        for signal_number in (signal.SIGTERM, signal.SIGINT, signal.SIGHUP):
            asyncio.get_running_loop().add_signal_handler(signal_number, stopping.set)
        options = self.record.options
        if await runtime.store.read(lambda n: n.setting("daemon", Options, Options())) != options:
            await runtime.store.write(lambda node: node.set_setting("daemon", options))
        self.scheduler.add_job(runtime.store.check_for_changes, "interval", seconds=1)
        self.scheduler.add_job(runtime.engine.reporter.publish, "interval", seconds=30)
        self.scheduler.start()
        with open(runtime.home.daemon_record, "wb") as file:
            file.write(msgspec.json.encode(self.record))
        logger.info("relayd %s is serving, as process %d", self.record.version, self.record.pid)
        if detached:
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())
        await stopping.wait()
        logger.info("stopping")
        self.scheduler.shutdown(wait=False)


@asynccontextmanager
async def the_daemon(home: Home, options: Options, *, detached: bool) -> AsyncIterator[Daemon]:
    # Both locks are held until the process ends.
    running = running_daemon(home)
    if running and running.version != relayd.__version__:
        end_daemon(home)
    if await take_lock(home.daemon_lock, 0.5) is None:
        running = running_daemon(home)
        raise Refused(
            f"A daemon already serves {home.path}"
            + (f", as process {running.pid}." if running else "."),
            "Use that one, or stop it with `relayd down`.",
        )
    remove(home.daemon_record)
    remove(home / FAILURE_FILE)
    _keep_log(home, to_stderr=not detached)
    if await take_lock(home.links_lock, _SYNC_MAY_HOLD_LINKS_S) is None:
        raise RelaydError("A `relayd sync` still has the links.", "End it, and try again.")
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
            remove(home.daemon_record)


def _keep_log(home: Home, *, to_stderr: bool) -> None:
    file = RotatingFileHandler(home.daemon_log, maxBytes=LOG_BYTES, backupCount=OLD_LOGS)
    logging.basicConfig(
        format="%(asctime)s %(levelname)s %(message)s",
        handlers=[file, *([logging.StreamHandler()] if to_stderr else [])],
    )
    logging.raiseExceptions = False  # a full disk must not add a traceback to every line
    logger.setLevel(logging.INFO)
    logging.getLogger("apscheduler").setLevel(logging.ERROR)
    logging.getLogger("asyncio").setLevel(logging.ERROR)

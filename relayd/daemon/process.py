"""This module launches the daemon's process, waits for it and ends it."""

import os
import signal
import subprocess
import sys
from contextlib import suppress

from relayd.common.home import Home
from relayd.common.locks import is_locked
from relayd.daemon.pids import daemon_pid
from relayd.daemon.record import DaemonOptions, DaemonRecord, running_daemon
from relayd.harness_api.environment import neutral_environment
from relayd.system.clock import wait_until
from relayd_auth.errors import Refused, RelaydError

OFF = "off"
STARTUP_TIMEOUT_S = 30.0
_SIGNAL_TIMEOUT_S = 5.0


def terminate_daemon(home: Home) -> bool:
    """Return whether a daemon was running."""
    running = wait_for_startup(home)
    if running is None:
        return False
    pid = running.pid
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        if found := daemon_pid(home, pid):
            with suppress(ProcessLookupError):
                os.kill(pid := found, signal_number)
        if wait_until(lambda: running_daemon(home) != running, _SIGNAL_TIMEOUT_S):
            wait_until(lambda: not is_locked(home.daemon_lock), 1)
            return True
        if not found:
            raise Refused(
                f"The daemon of {home.path} runs where this command cannot see it, as in another "
                f"container or pid namespace. Process {running.pid} here was left alone.",
                "Run this where that daemon was started.",
            )
    raise RelaydError(
        f"The daemon, process {pid}, does not end.", "Look at it with `ps`, and retry."
    )


def relayd_command(*arguments: str) -> list[str]:
    """This very installation of relayd. -P keeps the current folder's modules out of it."""
    return [sys.executable, "-P", "-m", "relayd_cli", *arguments]


def wait_for_startup(home: Home) -> DaemonRecord | None:
    wait_until(
        lambda: bool(running_daemon(home)) or not is_locked(home.daemon_lock), STARTUP_TIMEOUT_S
    )
    return running_daemon(home)


def launch(home: Home, options: DaemonOptions) -> DaemonRecord:
    flags = ["--detached", "--listen", options.listen or OFF, "--http", options.http or OFF]
    child = subprocess.Popen(
        relayd_command("daemon", *flags),
        env=neutral_environment() | {"RELAYD_HOME": home.path},
        cwd="/",
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.PIPE,
        start_new_session=True,
    )
    assert child.stderr
    with child.stderr:
        said = child.stderr.read().decode(errors="replace")  # it closes stderr once it serves
    if running := wait_for_startup(home):
        return running
    child.wait()
    raise RelaydError(
        f"The daemon did not start: {said.strip().removeprefix('relayd: ') or 'it was killed'}"
    )

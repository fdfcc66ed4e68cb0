"""The daemon as a process: launching it, waiting for it and ending it."""

import os
import signal
import subprocess
import sys
import time
from collections.abc import Callable
from contextlib import suppress

from relayd.daemon.record import Options, Record, running_daemon
from relayd.environment import neutral_environment
from relayd.home import Home
from relayd.locks import is_locked
from relayd_auth.errors import RelaydError

OFF = "off"
STARTING_S = 30.0
_POLITE_S = 5.0


def end_daemon(home: Home) -> bool:
    """Return whether a daemon was running."""
    running = settled_daemon(home)
    if running is None:
        return False
    for signal_number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError):
            os.kill(running.pid, signal_number)
        if wait_until(lambda: running_daemon(home) != running, _POLITE_S):
            wait_until(lambda: not is_locked(home.daemon_lock), 1)
            return True
    raise RelaydError(
        f"The daemon, process {running.pid}, does not end.", "Look at it with `ps`, and retry."
    )


def own_command(*arguments: str) -> list[str]:
    """This very installation of relayd. -P keeps the current folder's modules out of it."""
    return [sys.executable, "-P", "-m", "relayd_cli", *arguments]


def settled_daemon(home: Home) -> Record | None:
    wait_until(lambda: bool(running_daemon(home)) or not is_locked(home.daemon_lock), STARTING_S)
    return running_daemon(home)


def launch(home: Home, options: Options) -> Record:
    flags = ["--detached", "--listen", options.listen or OFF, "--http", options.http or OFF]
    child = subprocess.Popen(
        own_command("daemon", *flags),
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
    if running := settled_daemon(home):
        return running
    child.wait()
    raise RelaydError(
        f"The daemon did not start: {said.strip().removeprefix('relayd: ') or 'it was killed'}"
    )


def wait_until(condition: Callable[[], bool], seconds: float) -> bool:
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.01)
    return True

"""This module runs a worker's command once, in a process group of its own."""

import os
import signal
import subprocess
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress

from relayd.common.home import Home
from relayd.system.clock import wait_until
from relayd.system.process_tree import Process, process_chain
from relayd_auth.errors import RelaydError

_SIGNAL_GRACE_S = 5.0


class CommandRun:
    def __init__(
        self, home: Home, command: Sequence[str], variables: dict[str, str], stdin: bytes
    ) -> None:
        # A file, so that a command which never reads it cannot block the worker.
        with tempfile.TemporaryFile(dir=home.path) as file:
            file.write(stdin)
            file.seek(0)
            try:
                self._child = subprocess.Popen(
                    command, stdin=file, env=variables, start_new_session=True
                )
            except OSError as error:
                raise RelaydError(
                    f"Cannot run {command[0]}: {error.strerror}.", "Correct it; the mail waits."
                ) from None
        self._started = time.monotonic()
        self.process = next((found.process for found in process_chain(self._child.pid)), None)

    def failure(self, timeout: float | None, must_end: Callable[[], bool]) -> str | None:
        """Wait for its end. None is success, which a run that we had to end never has."""

        def has_ended() -> bool:
            return self._child.poll() is not None

        left = float("inf") if timeout is None else self._started + timeout - time.monotonic()
        in_time = wait_until(lambda: has_ended() or must_end(), left)
        if not has_ended():
            _kill_group(self._child.pid, has_ended)
            self._child.wait()
            return "was stopped" if in_time else f"took more than {timeout:g} s"
        if (code := self._child.returncode) < 0:
            return f"was ended by signal {-code}"
        return f"exited with {code}" if code else None


def kill_orphan(process: Process) -> None:
    """A run whose worker was killed, and which must not overlap the next."""
    if process.liveness() == "alive":
        _kill_group(process.pid, lambda: process.liveness() != "alive")


def _kill_group(group: int, has_ended: Callable[[], bool]) -> None:
    for number in (signal.SIGTERM, signal.SIGKILL):
        with suppress(ProcessLookupError, PermissionError):
            os.killpg(group, number)
        wait_until(has_ended, _SIGNAL_GRACE_S)

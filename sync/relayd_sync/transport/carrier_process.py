"""This module runs the command under a link, in the same way on any event loop.

uvloop would start it with the daemon's inherited descriptors, and with a socket for stderr, on
which a script's `>/dev/stderr` fails.
"""

import asyncio
import os
import signal
import socket
import subprocess
import time
from contextlib import suppress

from relayd_auth.errors import Refused, RelaydError
from relayd_sync.transport.failures import command_failure

_KEPT_STDERR_BYTES = 2000
_POLL_S = 0.01


class CarrierProcess:
    """This is a command whose stdin and stdout are a socket, with the end of its stderr."""

    def __init__(self, argv: tuple[str, ...], env: dict[str, str], stream: socket.socket) -> None:
        try:
            self._child = subprocess.Popen(
                argv,
                stdin=stream.fileno(),
                stdout=stream.fileno(),
                stderr=subprocess.PIPE,
                start_new_session=True,
                env=env,
            )
        except OSError as error:
            raise Refused(
                f"Cannot run {argv[0]}: {error.strerror}.",
                "Add the link again with a working command.",
            ) from None
        assert self._child.stderr
        self._program, self._pipe, self._stderr = argv[0], self._child.stderr, b""
        self._loop = asyncio.get_running_loop()
        self._loop.add_reader(self._pipe.fileno(), self._read_stderr)

    async def wait(self, seconds: float) -> None:
        """Wait so long at most for its exit and the end of its stderr."""
        deadline = time.monotonic() + seconds
        while (self._child.poll() is None or not self._pipe.closed) and time.monotonic() < deadline:
            await asyncio.sleep(_POLL_S)

    def failure(self) -> RelaydError:
        stderr = self._stderr.decode(errors="replace")
        return command_failure(self._program, self._child.poll(), stderr)

    async def kill(self) -> None:
        try:
            if self._child.poll() is None:
                # macOS refuses to signal a group whose processes have just ended.
                with suppress(ProcessLookupError, PermissionError):
                    os.killpg(self._child.pid, signal.SIGKILL)
            await self.wait(0.2)
        finally:
            self._close_stderr()

    def _read_stderr(self) -> None:
        if chunk := os.read(self._pipe.fileno(), 65536):
            self._stderr = (self._stderr + chunk)[-_KEPT_STDERR_BYTES:]
        else:
            self._close_stderr()

    def _close_stderr(self) -> None:
        if not self._pipe.closed:
            self._loop.remove_reader(self._pipe.fileno())
            self._pipe.close()

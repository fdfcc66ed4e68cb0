"""A session is one SSH login that runs commands in turn, and may prompt on the user's terminal."""

import os
import select
import shlex
import subprocess
import time
from collections.abc import Callable, Sequence

from relayd_auth.errors import RelaydError
from relayd_sync.transport.failures import LoginRefused, command_failure
from relayd_sync.transport.login_limit import LoginLimiter
from relayd_sync.transport.openssh import plan_login, ssh_options

# Marks our line among whatever a login script prints.
REPLY_MARKER = "relayd-answer-1 "

_END_MARKER = b"\nrelayd-done-1\n"
# Reads a command and its input, a line each. It is one line with no backslash, so that every login
# shell passes it on unchanged. A command that fails ends the login with its exit code.
# After an empty command, the second line is run by sh, and reads from the login itself.
_LOOP = (
    'while read -r command && read -r input; do if [ -z "$command" ]; then sh -c "$input";'
    ' else printf %s "$input" | "${SHELL:-sh}" -c "$command"; fi'
    f" || exit; echo; echo {_END_MARKER.decode().strip()}; done"
)
_TIMEOUT_S = 45
_TIMEOUT_AT_A_TERMINAL_S = 120
_SHOW_AFTER_S = 0.5
_LOGOUT_TIMEOUT_S = 2


class SshSession:
    def __init__(
        self,
        ssh: Sequence[str],
        settings: Sequence[str],
        destination: str,
        logins: LoginLimiter,
        show: Callable[[str], None],
    ) -> None:
        self._ssh, self._destination = ssh, destination
        options = ssh_options(*settings, "ServerAliveInterval=15")
        self._argv = [*ssh, "-T", *options, destination, f"sh -c '{_LOOP}'"]
        self._logins, self._show = logins, show
        self._hosts: Sequence[str] = ()
        self._child: subprocess.Popen[bytes] | None = None

    def ask(self, command: str, request: bytes, timeout_s: float | None = None) -> str:
        """Run a command there with one line of input, and return its marked line."""
        return self._exchange(os.fsencode(command) + b"\n" + request + b"\n", timeout_s)

    def stream(self, script: str, data: bytes, timeout_s: float | None = None) -> str:
        """Like `ask`, for input of any size. The line of sh must read all of it, or fail."""
        if "\n" in script:
            raise RelaydError(f"A path on {self._destination} has a line break.", "Rename it.")
        return self._exchange(b"\n" + os.fsencode(script) + b"\n" + data, timeout_s)

    def _exchange(self, sent: bytes, timeout_s: float | None) -> str:
        child = self._child = self._child or self._log_in()
        usual = _TIMEOUT_AT_A_TERMINAL_S if os.isatty(2) else _TIMEOUT_S
        printed, said, exit_code = self._communicate(child, memoryview(sent), timeout_s or usual)
        if exit_code != 0:
            self.close()
        for line in reversed(printed.split("\n")):
            if line.startswith(REPLY_MARKER):
                return line.removeprefix(REPLY_MARKER)
        raise self._failure(exit_code, said)

    def close(self) -> None:
        child, self._child = self._child, None
        if child:
            try:
                child.communicate(timeout=_LOGOUT_TIMEOUT_S)
            except subprocess.TimeoutExpired:
                child.terminate()  # unlike a kill, this lets ssh restore the terminal
                child.wait()

    def _log_in(self) -> subprocess.Popen[bytes]:
        login = plan_login(self._argv, self._destination, ["ConnectTimeout=8"])
        self._hosts = login.hosts
        self._logins.wait(login.hosts)
        pipe = subprocess.PIPE
        return subprocess.Popen(login.argv, bufsize=0, stdin=pipe, stdout=pipe, stderr=pipe)

    def _communicate(
        self, child: subprocess.Popen[bytes], unsent: memoryview, timeout_s: float
    ) -> tuple[str, str, int | None]:
        """One command's stdout, stderr and exit code, which is None if time ran out."""
        assert child.stdin and child.stdout and child.stderr
        os.set_blocking(child.stdin.fileno(), False)
        printed, said, shown = bytearray(), bytearray(), 0
        streams = {child.stdout.fileno(): printed, child.stderr.fileno(): said}
        deadline = time.monotonic() + timeout_s
        exit_code: int | None = None
        while exit_code is None and time.monotonic() < deadline:
            inputs = [child.stdin.fileno()] if unsent else []
            pause = _SHOW_AFTER_S if streams else 0.01
            ready, writable, _ = select.select(list(streams), inputs, [], pause)
            if writable:
                try:
                    unsent = unsent[os.write(writable[0], unsent) :]
                    deadline = time.monotonic() + timeout_s
                except BrokenPipeError:  # its stderr says why
                    unsent = unsent[:0]
            for stream in ready:
                if chunk := os.read(stream, 65536):
                    streams[stream] += chunk
                else:
                    del streams[stream]
            if _END_MARKER in printed:
                exit_code = 0
            elif not ready and (exit_code := child.poll()) is None and streams and said[shown:]:
                # It may be waiting for what a banner asks.
                self._show(said[shown:].decode(errors="replace").replace("\r", "").rstrip())
                shown = len(said)
        return printed.decode(errors="replace"), said.decode(errors="replace"), exit_code

    def _failure(self, exit_code: int | None, said: str) -> RelaydError:
        failure = command_failure(self._ssh[0], exit_code, said)
        step = failure.next_step
        by_hand = f"Make this work first: {shlex.join([*self._ssh, self._destination])}"
        if isinstance(failure, LoginRefused):  # a dedicated key cannot be added without a login
            self._logins.refused(self._hosts)
            step = "Check the user name, and that your key is in authorized_keys there."
        return type(failure)(f"{self._destination}: {failure.cause}", f"{step}\n{by_hand}")

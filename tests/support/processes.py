"""Running programs detached, so that whatever runs the tests is never their ancestor."""

import itertools
import json
import os
import random
import shutil
import signal
import socket
import subprocess
import sys
import time
from contextlib import suppress
from dataclasses import dataclass

import pytest

from tests.support.quick import check_program, refuse_if_quick

# The first shell exits at once and orphans the second, which reports the exit code on fd $0.
_DETACH = """(eval '"$@"' "$0>&-"; echo $? >&"$0") <&0 &"""
# mosquitto is run only inside a network namespace.
_ONLY_ON_LINUX = ("ip", "nft", "unshare", "nsenter", "mount", "systemd-analyze", "mosquitto")
# A port that the system chooses can be given out again before its server has started. These lie
# below that range, and each pytest worker has its own.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_OWN_PORTS = range(20_000 + _WORKER % 8, 32_768, 8)
_ports = itertools.cycle(random.SystemRandom().sample(_OWN_PORTS, len(_OWN_PORTS)))


@dataclass
class Result:
    code: int
    stdout: bytes
    stderr: bytes

    @property
    def out(self):
        return self.stdout.decode(errors="replace")

    @property
    def err(self):
        return self.stderr.decode(errors="replace")

    def json(self):
        return json.loads(self.stdout)


class Running:
    """A program in a process group of its own. A stream is a pipe unless another is given."""

    def __init__(self, argv, env, cwd=None, **streams):
        check_program(argv[0])
        code_in, code_out = os.pipe()
        pipes = dict.fromkeys(("stdin", "stdout", "stderr"), subprocess.PIPE)
        self._code = os.fdopen(code_in)
        self._shell = subprocess.Popen(
            ["/bin/bash", "--norc", "-c", _DETACH, str(code_out), *map(os.fspath, argv)],
            env=env,
            cwd=cwd,
            pass_fds=[code_out],
            start_new_session=True,
            **pipes | streams,
        )
        os.close(code_out)
        self.group = self._shell.pid
        self.stdin, self.stdout = self._shell.stdin, self._shell.stdout
        self.stderr = self._shell.stderr
        self.finished = False

    def close_stdin(self):
        self.stdin.close()
        self._shell.stdin = None  # or `finish` would try to flush it

    def finish(self, stdin=None, timeout=120):
        """Wait for the end. The code is -9 after `kill`."""
        try:
            stdout, stderr = self._shell.communicate(stdin, timeout)
        except subprocess.TimeoutExpired:
            self.kill()
            raise
        with self._code:
            code = self._code.read()
        self.finished = True
        return Result(int(code or -signal.SIGKILL), stdout or b"", stderr or b"")

    def kill(self, signal_number=signal.SIGKILL):
        if not self.finished:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self.group, signal_number)


def eventually(condition, what="the condition", timeout=30):
    """Return the condition's first true value."""
    deadline = time.monotonic() + timeout
    while not (value := condition()):
        assert time.monotonic() < deadline, f"timed out waiting for {what}"
        time.sleep(0.05)
    return value


def free_address():
    for port in itertools.islice(_ports, len(_OWN_PORTS)):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return f"127.0.0.1:{port}"
    raise AssertionError("no port is free")


def unavailable(why):
    """Skip the test, or in CI fail it."""
    refuse_if_quick(why)
    (pytest.fail if os.environ.get("CI") else pytest.skip)(why)


def require_linux(what):
    """Skip the test elsewhere, even in CI, since nothing could be installed to make it run."""
    if sys.platform != "linux":
        pytest.skip(f"{what} needs Linux")


def program(name):
    refuse_if_quick(f"this one asks for {name}")
    if name in _ONLY_ON_LINUX:
        require_linux(name)
    path = shutil.which(name, path=f"{os.environ['PATH']}:/usr/sbin:/sbin")
    return path or unavailable(f"{name} is not installed")

"""This module tells processes apart.

psutil is slow to import, so each function imports it when it runs.
"""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from typing import Literal

import msgspec

from relayd.system.processes import SAME_START_S, pid_scope, stat
from relayd_auth.errors import NotFound

_SHELLS = ("sh", "bash", "dash", "zsh", "fish")
_INTERPRETERS = ("node", "nodejs", "bun", "deno", "python", *_SHELLS)
_BEFORE_CODE = ("-c", "-lc", "-ic", "-e", "--eval", "-m")
_BEFORE_VALUE = ("-r", "--require", "--import")
_BUILD_SUFFIX = r"-(v?\d+|(un)?wrapped|(x86_64|aarch64|linux-x64|linux-arm64|darwin)\b.*)$"


class Process(msgspec.Struct, frozen=True):
    """A pid is used again; with its start time it is not."""

    pid: int
    started: float
    boot: str = ""
    namespace: str = ""  # where that pid means this process

    def is_same(self, other: "Process") -> bool:
        where = (self.pid, self.boot, self.namespace) == (other.pid, other.boot, other.namespace)
        return where and abs(self.started - other.started) < SAME_START_S

    def liveness(self) -> Literal["alive", "dead", "unknown"]:
        boot, namespace = pid_scope()
        if boot != self.boot:
            return "dead"
        if namespace != self.namespace:
            return "unknown"
        try:
            found = stat(self.pid)
        except PermissionError:
            return "unknown"
        alive = found and not found.is_zombie and abs(found.started - self.started) < SAME_START_S
        return "alive" if alive else "dead"

    def send_signal(self, number: int) -> bool:
        """Only if the pid is proved to be this process still. Return whether it was sent."""
        if self.liveness() == "alive":
            with suppress(ProcessLookupError, PermissionError):
                os.kill(self.pid, number)
                return True
        return False


class ProcessInfo(msgspec.Struct, frozen=True):
    process: Process
    argv: list[str]
    executable: str = ""

    @property
    def is_interpreted(self) -> bool:
        # A framework build of Python on macOS runs as `Python`.
        return bool(self.argv[1:]) and (
            _stem(self.argv[0]).rstrip("0123456789").lower() in _INTERPRETERS
        )

    @property
    def is_shell_script(self) -> bool:
        return self.is_interpreted and _stem(self.argv[0]) in _SHELLS

    @property
    def command(self) -> list[str]:
        """Return the program and its arguments, without any interpreter and its options."""
        if not self.is_interpreted:
            return self.argv
        words = self.argv[1:]
        while words[1:] and words[0] not in _BEFORE_CODE and words[0].startswith("-"):
            words = words[2 if words[2:] and words[0] in _BEFORE_VALUE else 1 :]
        return words

    @property
    def program(self) -> str:
        return _stem(self.command[0]) if self.argv else ""

    @property
    def unversioned_program(self) -> str:
        """A download or a package manager may add a version or a platform to the name."""
        return re.sub(_BUILD_SUFFIX, "", self.program)


ProcessTest = Callable[[ProcessInfo], object]


def _stem(path: str) -> str:
    return os.path.basename(path).lstrip(".").partition(".")[0]


def process_at(pid: int) -> Process | None:
    """Whichever process has that pid now, if one can be seen."""
    with suppress(PermissionError):
        if found := stat(pid):
            return Process(pid, round(found.started, 2), *pid_scope())
    return None


def this_process() -> Process:
    found = process_at(os.getpid())
    assert found
    return found


def process_chain(pid: int, until: ProcessTest = lambda _: False) -> list[ProcessInfo]:
    """Return the process and then its ancestors, up to the first that passes `until`."""
    import psutil

    found: list[ProcessInfo] = []
    while pid and not (found and until(found[-1])):
        try:
            process = psutil.Process(pid)
            if (identity := process_at(pid)) is None:
                break
            seen = process.as_dict(["cmdline", "exe"], "")
            ancestor = ProcessInfo(identity, list(seen["cmdline"]), seen["exe"])
            pid = process.ppid()
        except psutil.Error:
            break
        found.append(ancestor)
    return found


def own_processes() -> list[ProcessInfo]:
    """Return every running process of this user."""
    import psutil

    found = []
    for process in psutil.process_iter():
        with suppress(psutil.Error):
            if process.uids().real == os.getuid():
                found += process_chain(process.pid, until=bool)
    return [each for each in found if each.argv]


def descendants(process: Process, skip: ProcessTest = lambda _: False) -> list[ProcessInfo]:
    """Leave out each process that passes `skip`, and what is under it."""
    import psutil

    try:
        children = psutil.Process(process.pid).children()
    except psutil.Error:
        return []
    own = [found for child in children for found in process_chain(child.pid)[:1] if not skip(found)]
    return [each for child in own for each in (child, *descendants(child.process, skip))]


def ask_parent_to_reap(process: Process) -> None:
    """tmux can miss a child's end while it updates utmp, and then never closes that pane."""
    import signal

    import psutil

    with suppress(psutil.Error, OSError):
        found, now = psutil.Process(process.pid), process_at(process.pid)
        if now and process.is_same(now) and found.status() == psutil.STATUS_ZOMBIE:
            os.kill(found.ppid(), signal.SIGCHLD)


def require_process(pid: int) -> ProcessInfo:
    found = process_chain(pid)[:1]
    if not found or found[0].process.liveness() != "alive":
        raise NotFound(f"There is no process {pid}.", "Give the pid of the running agent.")
    return found[0]


def environment_of(process: Process) -> dict[str, str]:
    """As it was when the process started. Empty if that cannot be seen."""
    import psutil

    try:
        return psutil.Process(process.pid).environ()
    except psutil.Error:
        return {}


def is_redirected(process: Process) -> bool:
    """Whether its stdin or stdout is known not to be a terminal. Only Linux tells."""
    try:
        streams = [os.readlink(f"/proc/{process.pid}/fd/{number}") for number in (0, 1)]
    except OSError:
        return False
    return not all(stream.startswith(("/dev/pts/", "/dev/tty")) for stream in streams)


def cwd_of(process: Process) -> str | None:
    import psutil

    try:
        return psutil.Process(process.pid).cwd()
    except psutil.Error:
        return None

"""Telling processes apart. psutil is slow to import, so each function imports it when it runs."""

import os
import sys
from contextlib import suppress
from typing import TYPE_CHECKING, Literal

import msgspec

from relayd_auth.errors import NotFound

if TYPE_CHECKING:
    import psutil

_INTERPRETERS = ("node", "bun", "deno", "python", "sh", "bash")
_SAME_START_S = 0.015 if sys.platform == "linux" else 1.0


class Process(msgspec.Struct, frozen=True):
    """A pid is used again; with its start time it is not."""

    pid: int
    started: float
    boot: str = ""
    namespace: str = ""  # where that pid means this process

    def is_same(self, other: "Process") -> bool:
        where = (self.pid, self.boot, self.namespace) == (other.pid, other.boot, other.namespace)
        return where and abs(self.started - other.started) < _SAME_START_S

    def fate(self) -> Literal["alive", "dead", "unknown"]:
        import psutil

        boot, namespace = _where()
        if boot != self.boot:
            return "dead"
        if namespace != self.namespace:
            return "unknown"
        try:
            found = psutil.Process(self.pid)
            alive = self.is_same(describe(found)) and found.status() != psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return "dead"
        except psutil.AccessDenied:
            return "unknown"
        return "alive" if alive else "dead"


class Ancestor(msgspec.Struct, frozen=True):
    process: Process
    argv: list[str]

    @property
    def is_interpreted(self) -> bool:
        return bool(self.argv[1:]) and _stem(self.argv[0]).rstrip("0123456789") in _INTERPRETERS

    @property
    def program(self) -> str:
        return _stem(self.argv[self.is_interpreted]) if self.argv else ""

    @property
    def is_shared_host(self) -> bool:
        """Codex's daemon runs many sessions, and has the ancestors and environment of the first."""
        return self.program == "codex" and "app-server" in self.argv[1:3]


def _stem(path: str) -> str:
    return os.path.basename(path).partition(".")[0]


def _where() -> tuple[str, str]:
    if sys.platform != "linux":
        return "", ""
    else:  # noqa: RET505 (mypy follows the platform only through an else)
        with open("/proc/sys/kernel/random/boot_id") as file:
            return file.read().strip(), os.readlink("/proc/self/ns/pid")


def describe(process: "psutil.Process") -> Process:
    import psutil

    # Linux dates a process from the boot, whose own date moves whenever the clock is set.
    origin = psutil.boot_time() if sys.platform == "linux" else 0
    return Process(process.pid, round(process.create_time() - origin, 2), *_where())


def lineage(pid: int) -> list[Ancestor]:
    """The process, then its ancestors for as far as they say anything about it."""
    import psutil

    found: list[Ancestor] = []
    while pid and not (found and found[-1].is_shared_host):
        try:
            process = psutil.Process(pid)
            ancestor = Ancestor(
                describe(process), list(process.as_dict(["cmdline"], ())["cmdline"])
            )
            pid = process.ppid()
        except psutil.Error:
            break
        found.append(ancestor)
    return found


def descendants(process: Process) -> list[Ancestor]:
    """Less a shared host and what is under it, which other sessions need."""
    import psutil

    try:
        children = psutil.Process(process.pid).children()
    except psutil.Error:
        return []
    own = [
        found for child in children for found in lineage(child.pid)[:1] if not found.is_shared_host
    ]
    return [each for child in own for each in (child, *descendants(child.process))]


def have_reaped(process: Process) -> None:
    """tmux can miss a child's end while it updates utmp, and then never closes that pane."""
    import signal

    import psutil

    with suppress(psutil.Error, OSError):
        found = psutil.Process(process.pid)
        if process.is_same(describe(found)) and found.status() == psutil.STATUS_ZOMBIE:
            os.kill(found.ppid(), signal.SIGCHLD)


def require_process(pid: int) -> Ancestor:
    found = lineage(pid)[:1]
    if not found or found[0].process.fate() != "alive":
        raise NotFound(f"There is no process {pid}.", "Give the pid of the running agent.")
    return found[0]


def environment_of(process: Process) -> dict[str, str]:
    """As it was when the process started. Empty if that cannot be seen."""
    import psutil

    try:
        return psutil.Process(process.pid).environ()
    except psutil.Error:
        return {}


def has_terminal(process: "psutil.Process") -> bool:
    from psutil import _psposix

    # psutil lists the terminals once, so a daemon would never see one that was opened later.
    _psposix.get_terminal_map.cache_clear()  # type: ignore[attr-defined]
    return process.terminal() is not None


def folder_of(process: Process) -> str | None:
    import psutil

    try:
        return psutil.Process(process.pid).cwd()
    except psutil.Error:
        return None

"""This module reads what the kernel says of a process, where psutil's answer will not do.

psutil moves a start time when the clock is set, and lists the terminals only once.
"""

import os
import struct
import sys
import time
from typing import NamedTuple

from relayd.system.clock import seconds_since_boot

# Format 1 rounded start times to 0.01 s, and on macOS psutil may have moved them a little.
SAME_START_S = 0.015 if sys.platform == "linux" else 1.0

# These are from macOS's <sys/sysctl.h> and <sys/proc.h>, and the same on Intel and Arm.
_KERN_PROC_PID = (1, 14, 1)
# Of struct kinfo_proc: p_starttime, p_stat, e_pgid, e_tdev and e_tpgid.
_KINFO_PROC = struct.Struct("=qi24xb527xi4xii68x")
_SSTOP, _SZOMB, _NODEV = 4, 5, -1


class ProcessStat(NamedTuple):
    """This is one reading of a process."""

    started: float  # seconds since the boot on Linux, or the date on macOS; it never changes
    is_zombie: bool
    tty: int | None  # the device number
    reads_tty: bool  # it is in the foreground, and not suspended


def stat(pid: int) -> ProcessStat | None:
    """None if there is no such process. Raises PermissionError if it is hidden."""
    return _linux_stat(pid) if sys.platform == "linux" else _macos_stat(pid)


def _linux_stat(pid: int) -> ProcessStat | None:
    try:
        with open(f"/proc/{pid}/stat", "rb") as file:
            fields = file.read().rpartition(b")")[2].decode().split()
    except (FileNotFoundError, ProcessLookupError):
        return None
    state, _, group, _, tty, foreground = fields[:6]
    started = int(fields[19]) / os.sysconf("SC_CLK_TCK")
    return ProcessStat(
        started, state in "ZX", int(tty) or None, group == foreground and state not in "TtZ"
    )


def _macos_stat(pid: int) -> ProcessStat | None:
    if not (packed := _sysctl((*_KERN_PROC_PID, pid), _KINFO_PROC.size)):
        return None
    seconds, microseconds, state, group, tty, foreground = _KINFO_PROC.unpack(packed)
    reads_tty = group == foreground and state not in (_SSTOP, _SZOMB)
    started = seconds + microseconds / 1e6
    return ProcessStat(started, state == _SZOMB, None if tty == _NODEV else tty, reads_tty)


def _sysctl(name: tuple[int, ...], size: int) -> bytes:
    import ctypes

    numbers = (ctypes.c_int * len(name))(*name)
    answer, length = ctypes.create_string_buffer(size), ctypes.c_size_t(size)
    call = ctypes.CDLL(None, use_errno=True).sysctl
    if call(numbers, len(name), answer, ctypes.byref(length), None, ctypes.c_size_t(0)):
        raise OSError(ctypes.get_errno(), os.strerror(ctypes.get_errno()))
    return answer.raw[: length.value]


def start_date(started: float) -> float:
    """A process's `started`, as seconds since 1970."""
    return time.time() - seconds_since_boot() + started if sys.platform == "linux" else started


def pid_scope() -> tuple[str, str]:
    """The boot and the namespace in which our pids hold. On macOS a start date is enough."""
    if sys.platform != "linux":
        return "", ""
    else:  # noqa: RET505 (mypy follows the platform only through an else)
        with open("/proc/sys/kernel/random/boot_id") as file:
            return file.read().strip(), os.readlink("/proc/self/ns/pid")


def sees_own_namespace() -> bool:
    """Return False if /proc shows the processes of another pid namespace."""
    return sys.platform != "linux" or os.readlink("/proc/self") == str(os.getpid())


def open_file_limit_of(pid: int) -> int | None:
    """Return None on macOS, which tells no process the limits of another."""
    import resource

    if sys.platform != "linux":
        return None
    else:  # noqa: RET505 (mypy follows the platform only through an else)
        return resource.prlimit(pid, resource.RLIMIT_NOFILE)[0]

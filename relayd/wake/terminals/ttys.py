"""A process's terminal. psutil's answer is no use: it lists the ttys once, and misses new ones."""

import os
import subprocess
import sys

import msgspec


class Attachment(msgspec.Struct, frozen=True):
    tty: int | None = None  # the device number
    reads_it: bool = False  # it is in the foreground, and not suspended


def device(path: str) -> int | None:
    try:
        return os.stat(path).st_rdev or None
    except (OSError, ValueError):
        return None


def attachment(pid: int) -> Attachment:
    try:
        if sys.platform == "linux":
            with open(f"/proc/{pid}/stat", "rb") as file:
                fields = file.read().rpartition(b")")[2].decode().split()
            state, _, group, _, number, foreground = fields[:6]
            tty = int(number) or None
        else:
            argv = ["/bin/ps", "-o", "stat=,pgid=,tty=,tpgid=", "-p", str(pid)]
            listed = subprocess.run(argv, capture_output=True, text=True).stdout
            state, group, name, foreground = listed.split()
            tty = device(f"/dev/{name}")
    except (OSError, ValueError):
        return Attachment()
    return Attachment(tty, group == foreground and state[0] not in "TtZ")

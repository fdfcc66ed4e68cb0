"""This module finds the terminal device that a process is attached to."""

import os
from contextlib import suppress

import msgspec

from relayd.system.processes import stat


class ControllingTty(msgspec.Struct, frozen=True):
    tty: int | None = None  # the device number
    in_foreground: bool = False  # it is in the foreground, and not suspended


def device(path: str) -> int | None:
    try:
        return os.stat(path).st_rdev or None
    except (OSError, ValueError):
        return None


def controlling_tty(pid: int) -> ControllingTty:
    with suppress(PermissionError):
        if found := stat(pid):
            return ControllingTty(found.tty, found.reads_tty)
    return ControllingTty()

"""This module keeps the backups in the home, and notes why the last automatic one failed."""

import os
import re
import time
from contextlib import suppress

from relayd.common.home import Home

# Numbered, so that a wrong clock cannot make an old backup the latest.
_NAME = re.compile(r"([0-9]+)-[0-9]{8}T[0-9]{6}Z\.relayd")


def folder(home: Home) -> str:
    return home / "backups"


def _numbered(home: Home) -> list[tuple[int, str]]:
    names = os.listdir(folder(home)) if os.path.isdir(folder(home)) else []
    return sorted((int(found[1]), name) for name in names if (found := _NAME.fullmatch(name)))


def list_backups(home: Home) -> list[str]:
    """Their paths, oldest first."""
    return [os.path.join(folder(home), name) for _, name in _numbered(home)]


def list_elsewhere(home: Home) -> list[str]:
    """The paths that `backup FILE` has written to, whether or not the files are still there."""
    with suppress(FileNotFoundError), open(home / "backups.elsewhere", "rb") as file:
        return [os.fsdecode(path) for path in file.read().split(b"\0") if path]
    return []


def record_elsewhere(home: Home, path: str) -> None:
    if path not in list_elsewhere(home):
        with open(home / "backups.elsewhere", "ab") as file:
            file.write(os.fsencode(path) + b"\0")


def latest(home: Home) -> str | None:
    return next(reversed(list_backups(home)), None)


def timestamp() -> str:
    return time.strftime("%Y%m%dT%H%M%SZ", time.gmtime())


def next_path(home: Home) -> str:
    os.makedirs(folder(home), mode=0o700, exist_ok=True)
    number = max((number for number, _ in _numbered(home)), default=0) + 1
    return os.path.join(folder(home), f"{number:05}-{timestamp()}.relayd")


def last_failure(home: Home) -> str | None:
    try:
        with open(home / "backup.failure", errors="replace") as file:
            return file.read() or "The disk may be full."  # too full to hold the reason
    except FileNotFoundError:
        return None


def record_failure(home: Home, cause: str) -> None:
    with suppress(OSError), open(home / "backup.failure", "w", errors="replace") as file:
        file.write(cause)


def clear_failure(home: Home) -> None:
    with suppress(FileNotFoundError):
        os.unlink(home / "backup.failure")

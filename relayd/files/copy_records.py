"""This module remembers where agents were given copies of a file, so that those go with it."""

import os
from contextlib import suppress

from relayd.common.home import Home
from relayd.system.paths import open_without_links


def _record_path(home: Home, sha256: bytes) -> str:
    return os.path.join(home / "file-copies", sha256.hex())


def _recorded(home: Home, sha256: bytes) -> list[str]:
    with suppress(FileNotFoundError), open(_record_path(home, sha256), "rb") as file:
        return [os.fsdecode(path) for path in file.read().split(b"\0") if path]
    return []


def remember_copy(home: Home, sha256: bytes, path: str) -> None:
    if path not in _recorded(home, sha256):
        os.makedirs(os.path.dirname(record := _record_path(home, sha256)), 0o700, exist_ok=True)
        with open(record, "ab") as file:
            file.write(os.fsencode(path) + b"\0")


def remove_copies(home: Home, sha256: bytes) -> None:
    """Delete the copies of a file that agents were given."""
    for path in _recorded(home, sha256):
        with suppress(OSError):  # The agent may have moved it, or put a link in its way.
            folder = open_without_links(os.path.dirname(path), os.O_RDONLY | os.O_DIRECTORY)
            try:
                os.unlink(os.path.basename(path), dir_fd=folder)
            finally:
                os.close(folder)
    with suppress(FileNotFoundError):
        os.unlink(_record_path(home, sha256))

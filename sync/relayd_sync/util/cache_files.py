"""This module reads and writes the daemon's reports. They are caches, and safe to lose."""

from typing import TypeVar

import msgspec

from relayd_auth.files import write_atomically

T = TypeVar("T")


def read_cache(path: str, kind: type[T]) -> T:
    """One that is missing, or was torn by a power cut, is empty."""
    try:
        with open(path, "rb") as file:
            return msgspec.msgpack.decode(file.read(), type=kind)
    except (OSError, ValueError):
        return kind()


def write_cache(path: str, packed: bytes) -> bool:
    """Return whether it was written. A full disk must stop neither the links nor waking."""
    try:
        write_atomically(path, packed, durable=False)
    except OSError:
        return False
    return True

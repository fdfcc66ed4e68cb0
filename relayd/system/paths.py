"""This module compares paths as the disk does.

A Mac's disk ignores letter case and Unicode form.
"""

import os
import unicodedata


def same_path(one: str, other: str) -> bool:
    """Both have their links resolved. The disk is asked only if they differ just in spelling."""
    if one == other:
        return True
    try:
        return _folded(one) == _folded(other) and os.path.samefile(one, other)
    except OSError:
        return False


def is_inside(path: str, folder: str) -> bool:
    """Whether the path is that folder, or under it. Both have their links resolved."""
    depth = folder.rstrip("/").count("/")
    return same_path("/".join(path.split("/")[: depth + 1]) or "/", folder)


def _folded(path: str) -> str:
    return unicodedata.normalize("NFD", path).casefold()


def open_without_links(path: str, flags: int) -> int:
    """Open an absolute path, and fail if any part of it is a symbolic link."""
    *folders, name = path.strip("/").split("/")
    # On Linux a folder that may be entered, but not listed, opens only with O_PATH.
    passing = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
    descriptor = os.open("/", passing)
    try:
        for folder in folders:
            outer, descriptor = descriptor, os.open(folder, passing, dir_fd=descriptor)
            os.close(outer)
        return os.open(name or ".", flags | os.O_NOFOLLOW, dir_fd=descriptor)
    finally:
        os.close(descriptor)

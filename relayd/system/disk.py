"""This module makes writes survive a power cut."""

import fcntl
import os
import sys
from contextlib import suppress


def flush(descriptor: int) -> None:
    """On macOS, fsync leaves the data in the drive's own cache."""
    os.fsync(descriptor)
    if sys.platform == "darwin":
        with suppress(OSError):  # network disks do not have this
            fcntl.fcntl(descriptor, fcntl.F_FULLFSYNC)


def write_back(descriptor: int) -> None:
    """Wait for the disk, and keep a large file out of the cache. macOS has neither call."""
    if sys.platform == "linux":
        os.fdatasync(descriptor)
        os.posix_fadvise(descriptor, 0, 0, os.POSIX_FADV_DONTNEED)

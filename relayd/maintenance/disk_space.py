"""This module checks that a large write fits on its disk, and leaves room there for mail."""

import math
import os
import shutil

import apsw

from relayd.common.home import Home
from relayd_auth.errors import DiskFull

_MIB = 2**20
_MAX_RESERVE_BYTES = 256 * _MIB
_RESERVE_SHARE = 0.1  # of a disk too small to spare that much


def store_bytes(store: apsw.Connection) -> int:
    """The size of a copy, which includes what is still in the write-ahead log."""
    return int(store.pragma("page_count") * store.pragma("page_size"))


def require_space(folder: str, needed: int, what: str, home: Home | None = None) -> None:
    """Nothing is kept spare on a disk that is known not to hold the home."""
    disk = shutil.disk_usage(folder)
    apart = home is not None and os.stat(folder).st_dev != os.stat(home.path).st_dev
    spare = 0 if apart else min(_MAX_RESERVE_BYTES, int(disk.total * _RESERVE_SHARE))
    if disk.total and disk.free < needed + spare:  # some network disks report no size
        kept = f", with {_in_mib(spare)} more left for mail," if spare else ","
        raise DiskFull(
            f"There is no room for {what} in {folder}: it needs {_in_mib(needed)}{kept} "
            f"and {disk.free // _MIB:,} MiB is free.",
            f"Free {_in_mib(needed + spare - disk.free)} on that disk, and retry.",
        )


def _in_mib(size: int) -> str:
    return f"{math.ceil(size / _MIB):,} MiB"

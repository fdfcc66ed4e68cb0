"""This module keeps files within their quota, and above the floor of free disk."""

import shutil
import time

from relayd.common.text import format_size
from relayd.files.copy_records import remove_copies
from relayd.files.demands import demands
from relayd.files.retention import StoredFile, is_in_use, is_own, stored_files, undelivered
from relayd.files.settings import file_settings, parse_size
from relayd.store.node import Node
from relayd_auth.errors import BadInput, DiskFull
from relayd_sync.files.store import FileStore

HOW_TO_MAKE_ROOM = (
    "Run `relayd file prune --all`, free some disk, or change `quota` or `min_free` under [files] "
    "in config.toml."
)
FRESH_S = 600  # Whoever has just uploaded or fetched a file is about to use it.
_FLOOR_SHARE = 0.1  # of a disk that is too small for the default floor
_DEFAULT_FLOOR_BYTES = 1024**3


def require_room(node: Node, size: int, stored: int = 0) -> None:
    """Call this before adding so many bytes of a caller's files.

    Of those, the bytes that are `stored` already need disk while they are copied, but no quota.
    """
    if reason := _make_room(node, size, stored):
        raise DiskFull(f"{reason} Nothing was sent.", HOW_TO_MAKE_ROOM)


def make_room(node: Node, size: int) -> str | None:
    """Return why a peer's file must be held back, or None if it may come."""
    try:
        return _make_room(node, size)
    except BadInput as error:
        return error.cause


def _make_room(node: Node, size: int, stored: int = 0) -> str | None:
    """The oldest cached files are removed, but only if that is enough."""
    settings, files = file_settings(node.home), stored_files(node)
    on_disk = sum(each.size for each in files)
    disk, quota = shutil.disk_usage(node.home.path), parse_size(settings.quota)
    floor = min(_DEFAULT_FLOOR_BYTES, int(disk.total * _FLOOR_SHARE))
    floor = floor if settings.min_free is None else parse_size(settings.min_free)
    over_quota = on_disk + size - stored - quota
    under_floor = floor + size - disk.free if disk.total else 0  # Some network disks give no size.
    if (needed := max(over_quota, under_floor)) <= 0 or _evict(node, files, needed):
        return None
    if over_quota > 0:
        return (
            f"{format_size(size)} more would pass the quota for files on {node.name}, "
            f"{format_size(quota)}, of which {format_size(on_disk)} is taken."
        )
    return (
        f"{format_size(size)} more would leave less than {format_size(floor)} of free disk "
        f"on {node.name}."
    )


def _evict(node: Node, files: list[StoredFile], needed: int) -> bool:
    coming = undelivered(node).keys() | {file.sha256 for _, file in demands(node)}
    settled = (each for each in files if abs(time.time() - each.stored_s) > FRESH_S)
    spare = [
        each for each in settled if not (each.sha256 in coming or is_in_use(node, each.sha256))
    ]
    if sum(each.size for each in spare) < needed:
        return False
    for each in sorted(spare, key=lambda each: is_own(node, each.sha256)):
        if needed > 0:
            FileStore(node.home.files).remove(each.sha256)
            remove_copies(node.home, each.sha256)
            needed -= each.size
    return True

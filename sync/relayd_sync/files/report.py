"""This module says why files are not here yet, in a report that any process can read."""

import msgspec

from relayd_sync.util.cache_files import read_cache


class FileDelay(msgspec.Struct, frozen=True):
    """This is what keeps a file from this node. `{node}` in the text stands for that node."""

    text: str
    node: bytes | None = None
    needs_person: bool = False  # Waiting alone will not end it.


FileDelays = dict[bytes, FileDelay]  # by SHA-256


def read_file_delays(path: str) -> FileDelays:
    return read_cache(path, FileDelays)

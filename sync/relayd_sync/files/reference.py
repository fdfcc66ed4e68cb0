"""This module defines how an event names a file, so that each chunk can be checked alone."""

from typing import Annotated

import msgspec

from relayd_sync.storage.events import Hash

CHUNK_BYTES = 1024 * 1024
MAX_FILE_BYTES = 1024 * CHUNK_BYTES
HASH_BYTES = 32


class FileRef(msgspec.Struct, frozen=True):
    """A reference identifies a file's bytes, and says nothing of its name."""

    sha256: Hash
    size: Annotated[int, msgspec.Meta(ge=0, le=MAX_FILE_BYTES)]
    chunks_hash: Hash  # the SHA-256 of its chunks' SHA-256 hashes, joined in order

    @property
    def chunk_count(self) -> int:
        return -(-self.size // CHUNK_BYTES)

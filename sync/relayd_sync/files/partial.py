"""This module writes a file as it arrives, and lets in only chunks that fit their hashes."""

import hashlib
import os
import threading

from relayd_sync.files.reference import CHUNK_BYTES, HASH_BYTES, FileRef
from relayd_sync.files.store import FileStore

_WRITE_BACK_BYTES = 4 * CHUNK_BYTES


class DamagedCopy(Exception):
    """What a source sent is not the file."""


class MissingCopy(Exception):
    """A source no longer has all of the file."""


class FalseReference(Exception):
    """Every chunk fits, but the whole does not, so no copy can ever fit the reference."""


class PartialFile:
    """This is the checked start of a file. Its methods block, and any thread may call them."""

    def __init__(self, store: FileStore, ref: FileRef, hashes: bytes) -> None:
        complete = len(hashes) == ref.chunk_count * HASH_BYTES
        if not complete or hashlib.sha256(hashes).digest() != ref.chunks_hash:
            raise DamagedCopy
        self.size = 0
        self._store, self._ref, self._hashes = store, ref, hashes
        self._path = store.partial_path(ref)
        self._whole = hashlib.sha256()
        self._lock = threading.Lock()  # A cancelled download may still have a call under way.
        store.create()
        self._file = os.fdopen(os.open(self._path, os.O_RDWR | os.O_CREAT, 0o600), "r+b")

    def resume(self) -> None:
        """Keep what an earlier attempt wrote, as far as a crash has left it intact."""
        while True:
            with self._lock:
                chunk = self._file.read(CHUNK_BYTES)
                if not chunk or not self._accept(chunk):
                    self._file.seek(self.size)
                    self._file.truncate()
                    return

    def append(self, chunk: memoryview) -> None:
        with self._lock:
            if not self._accept(chunk):
                raise DamagedCopy
            self._file.write(chunk)
            self._file.flush()
            if self.size % _WRITE_BACK_BYTES == 0:
                # This keeps the disk's queue short, since each commit of mail waits behind it.
                self._store.write_back(self._file.fileno())

    def finish(self) -> None:
        with self._lock:
            if (self.size, self._whole.digest()) != (self._ref.size, self._ref.sha256):
                os.unlink(self._path)
                raise FalseReference
            self._store.adopt(self._path, self._ref.sha256, self._hashes)

    def close(self) -> None:
        with self._lock:
            self._file.close()

    def _accept(self, chunk: bytes | memoryview) -> bool:
        start = self.size // CHUNK_BYTES * HASH_BYTES
        if hashlib.sha256(chunk).digest() != self._hashes[start : start + HASH_BYTES]:
            return False
        self._whole.update(chunk)
        self.size += len(chunk)
        return True

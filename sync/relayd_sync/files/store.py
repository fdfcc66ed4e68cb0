"""This module keeps files in a folder under their hashes. Any process of the node may use it."""

import hashlib
import os
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from functools import partial
from typing import Self

from relayd_auth.errors import TooLarge
from relayd_auth.files import write_atomically
from relayd_sync.files.reference import CHUNK_BYTES, HASH_BYTES, MAX_FILE_BYTES, FileRef

_ABANDONED_S = 3600


class FileStore:
    """The store holds whole files, their chunk hashes, and the start of each that is coming."""

    def __init__(self, folder: str, write_back: Callable[[int], None] = os.fsync) -> None:
        self.folder = folder
        self.write_back = write_back  # It sends what was written to a descriptor on to the disk.
        self._hashes = os.path.join(folder, "hashes")
        self._partial = os.path.join(folder, "partial")
        self._adding = os.path.join(folder, "adding")

    def path(self, sha256: bytes) -> str:
        """Where the file is, once it is whole and checked. It is read-only."""
        return os.path.join(self.folder, sha256.hex())

    def has(self, sha256: bytes) -> bool:
        return os.path.exists(self.path(sha256))

    def held_bytes(self, ref: FileRef) -> int:
        for path in (self.partial_path(ref), self.path(ref.sha256)):
            with suppress(FileNotFoundError):
                return os.path.getsize(path)
        return 0

    def whole_files(self) -> dict[bytes, os.stat_result]:
        return dict(_entries(self.folder))

    def partial_files(self) -> dict[bytes, os.stat_result]:
        return dict(_entries(self._partial))

    def add_path(self, path: str | os.PathLike[str]) -> FileRef:
        with open(path, "rb") as file:
            _check_size(os.fstat(file.fileno()).st_size)
            return self.add(iter(partial(file.read, CHUNK_BYTES), b""))

    def add(self, pieces: Iterable[bytes]) -> FileRef:
        with self.writer() as writer:
            for piece in pieces:
                writer.write(piece)
            return writer.finish()

    def writer(self) -> "FileWriter":
        self.create()
        return FileWriter(self, os.path.join(self._adding, os.urandom(HASH_BYTES).hex()))

    def remove(self, sha256: bytes) -> None:
        """Remove the file and any part of it."""
        parts = [name for name in _names(self._partial) if name.startswith(sha256.hex())]
        paths = [self.path(sha256), self._hashes_path(sha256)]
        for path in paths + [os.path.join(self._partial, name) for name in parts]:
            with suppress(FileNotFoundError):
                os.unlink(path)

    def discard(self, ref: FileRef) -> None:
        """Like `remove`, but spare whatever another reference to the same hash stands for."""
        with suppress(FileNotFoundError):
            os.unlink(self.partial_path(ref))
        if self.chunk_hashes(ref) is not None:
            self.remove(ref.sha256)

    def demote(self, ref: FileRef) -> None:
        """Turn a damaged file into a part, so that a download can keep its good start."""
        self.create()
        os.chmod(self.path(ref.sha256), 0o600)
        os.replace(self.path(ref.sha256), self.partial_path(ref))

    def remove_abandoned(self) -> None:
        """Remove what a killed process was adding."""
        for name, status in _entries(self._adding):
            if status.st_mtime < time.time() - _ABANDONED_S:
                with suppress(FileNotFoundError):
                    os.unlink(os.path.join(self._adding, name.hex()))

    def is_intact(self, sha256: bytes) -> bool:
        """Read the whole file, and compare it with its hash."""
        with open(self.path(sha256), "rb") as file:
            return hashlib.file_digest(file, "sha256").digest() == sha256

    def chunk_hashes(self, ref: FileRef) -> bytes | None:
        """None unless the file is here and fits the reference. A lost list is made again."""
        with suppress(FileNotFoundError), open(self._hashes_path(ref.sha256), "rb") as file:
            if hashlib.sha256(hashes := file.read()).digest() == ref.chunks_hash:
                return hashes if self.has(ref.sha256) else None
        with suppress(FileNotFoundError), open(self.path(ref.sha256), "rb") as file:
            chunks = iter(partial(file.read, CHUNK_BYTES), b"")
            hashes = b"".join(hashlib.sha256(chunk).digest() for chunk in chunks)
            if hashlib.sha256(hashes).digest() == ref.chunks_hash:
                self.create()
                write_atomically(self._hashes_path(ref.sha256), hashes, durable=False)
                return hashes
        return None

    def checked_chunk(self, ref: FileRef, hashes: bytes, number: int) -> bytes | None:
        """None if it does not fit its hash."""
        with open(self.path(ref.sha256), "rb", buffering=0) as file:
            chunk = os.pread(file.fileno(), CHUNK_BYTES, number * CHUNK_BYTES)
        expected = hashes[number * HASH_BYTES : (number + 1) * HASH_BYTES]
        return chunk if hashlib.sha256(chunk).digest() == expected else None

    def partial_path(self, ref: FileRef) -> str:
        # A false reference to the same hash must not spoil the download of a true one.
        name = f"{ref.sha256.hex()}.{ref.size}.{ref.chunks_hash.hex()}"
        return os.path.join(self._partial, name)

    def create(self) -> None:
        for folder in (self.folder, self._hashes, self._partial, self._adding):
            os.makedirs(folder, mode=0o700, exist_ok=True)

    def adopt(self, path: str, sha256: bytes, hashes: bytes) -> None:
        """Move a checked file into its place, and return once that is on disk."""
        _flush(path)
        os.chmod(path, 0o400)
        write_atomically(self._hashes_path(sha256), hashes, durable=False)
        os.replace(path, self.path(sha256))
        _flush(self.folder)

    def _hashes_path(self, sha256: bytes) -> str:
        return os.path.join(self._hashes, sha256.hex())


class FileWriter:
    """A writer adds one file in pieces of any size. Nothing stays unless it is finished."""

    def __init__(self, store: FileStore, path: str) -> None:
        self.size = 0
        self._store, self._path = store, path
        self._file = os.fdopen(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb")
        self._whole, self._chunk = hashlib.sha256(), hashlib.sha256()
        self._hashes = bytearray()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self._path)
        self._file.close()

    def write(self, piece: bytes) -> None:
        _check_size(self.size + len(piece))
        self._file.write(piece)
        self._whole.update(piece)
        rest = memoryview(piece)
        while part := rest[: CHUNK_BYTES - self.size % CHUNK_BYTES]:
            self._chunk.update(part)
            self.size += len(part)
            rest = rest[len(part) :]
            if self.size % CHUNK_BYTES == 0:
                self._hashes += self._chunk.digest()
                self._chunk = hashlib.sha256()

    def sha256(self) -> bytes:
        return self._whole.digest()

    def finish(self) -> FileRef:
        hashes = bytes(self._hashes) + (self._chunk.digest() if self.size % CHUNK_BYTES else b"")
        ref = FileRef(self._whole.digest(), self.size, hashlib.sha256(hashes).digest())
        self._file.flush()
        self._store.adopt(self._path, ref.sha256, hashes)
        return ref


def _check_size(size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise TooLarge("A file may take up to 1 GiB.", "Compress it, or split it into parts.")


def _flush(path: str) -> None:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def _names(folder: str) -> list[str]:
    try:
        return os.listdir(folder)
    except FileNotFoundError:
        return []


def _entries(folder: str) -> Iterator[tuple[bytes, os.stat_result]]:
    for name in _names(folder):
        with suppress(ValueError, FileNotFoundError):
            if len(sha256 := bytes.fromhex(name.partition(".")[0])) == HASH_BYTES:
                yield sha256, os.stat(os.path.join(folder, name))

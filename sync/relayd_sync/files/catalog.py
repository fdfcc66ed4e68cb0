"""This module defines what the transfer of files asks of the layer that knows what they are for."""

from typing import Protocol, TypeVar

import msgspec

from relayd_sync.files.reference import FileRef
from relayd_sync.storage.log import Log

L = TypeVar("L", bound=Log, contravariant=True)
FileKey = tuple[bytes, FileRef]  # a team and a file


class NamedFile(msgspec.Struct, frozen=True):
    """This is a file that a team's events name, with the nodes at its two ends."""

    team: bytes
    ref: FileRef
    sources: frozenset[bytes]  # the nodes that sent it, or are known to hold it
    needed_by: frozenset[bytes]  # the nodes that should get it, and are not known to hold it

    @property
    def key(self) -> FileKey:
        return self.team, self.ref


class FileCatalog(Protocol[L]):
    """The catalog says which files should move. Each method is a store job."""

    def wanted(self, log: L, /) -> list[NamedFile]:
        """The files that some node still needs, which includes those asked for on this one."""

    def find(self, log: L, team: bytes, ref: FileRef, /) -> NamedFile | None:
        """None unless an event of that team names the file, and is not erased."""

    def make_room(self, log: L, size: int, /) -> str | None:
        """Return why so many more bytes do not fit, or None if they do. It only reads the store."""

    def arrived(self, log: L, file: NamedFile, /) -> None:
        """Record that the file is now whole here. It runs in a transaction."""

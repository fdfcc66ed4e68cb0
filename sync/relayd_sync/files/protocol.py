"""This module defines the peer routes for files, and their MessagePack bodies."""

from typing import Annotated

import msgspec

from relayd_sync.files.reference import MAX_FILE_BYTES, FileRef
from relayd_sync.files.report import FileDelay
from relayd_sync.replication.frames import MAX_HOPS
from relayd_sync.storage.events import Hash

CAPABILITY = 2

ASK = "/peer/v1/files/ask"
HASHES = "/peer/v1/files/hashes"
READ = "/peer/v1/files/read"
FLUSH = "/peer/v1/files/flush"
CHANGED = "files.changed"  # a signal to a neighbour, which should ask again

MAX_ASKED = 500
MAX_RANGE_BYTES = 32 * 1024 * 1024


class FileQuestion(msgspec.Struct, omit_defaults=True):
    """This asks whether a neighbour holds a file. With `hops`, it should also get it for us."""

    team: Hash
    ref: FileRef
    hops: Annotated[int, msgspec.Meta(ge=0, le=MAX_HOPS)] = 0
    damaged: bool = False  # what it sent of this file failed the check


class FileQuestions(msgspec.Struct):
    files: Annotated[list[FileQuestion], msgspec.Meta(max_length=MAX_ASKED)]


class FileAnswer(msgspec.Struct, omit_defaults=True):
    held: bool = False
    delay: FileDelay | None = None  # why it does not have it yet, if it is trying


class FileRange(msgspec.Struct, omit_defaults=True):
    team: Hash
    ref: FileRef
    offset: Annotated[int, msgspec.Meta(ge=0, le=MAX_FILE_BYTES)] = 0
    length: Annotated[int, msgspec.Meta(ge=0, le=MAX_RANGE_BYTES)] = 0


class FlushRequest(msgspec.Struct):
    """This request ends once the neighbour has taken the files that it wants from us."""

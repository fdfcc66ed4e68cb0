"""This module puts callers' files into the store, and gives the ids by which requests attach them.

No request holds a path, so no operation reads a file that its caller could not.
"""

import hashlib
import hmac
import os
import re
import stat
from collections.abc import Iterable, Sequence
from io import BufferedReader

import msgspec

from relayd.common.limits import MAX_ATTACHMENTS, MAX_FILE_NAME
from relayd.common.text import format_size
from relayd.files.attachments import NOT_IN_NAME, Attachment
from relayd.files.quota import require_room
from relayd.store.node import Node
from relayd_auth.errors import BadInput, NotFound, TooLarge
from relayd_sync.files.reference import CHUNK_BYTES, MAX_FILE_BYTES, FileRef
from relayd_sync.files.store import FileStore

ROOM_STEP_BYTES = 8 * CHUNK_BYTES  # how often a file of unknown length is checked for room


def upload_id(node: Node, name: str, file: FileRef) -> str:
    """The id proves that its holder had the bytes: a hash alone must not attach a file."""
    packed = msgspec.msgpack.encode(Attachment(label(name), file)).hex()
    return f"{packed}.{_proof(node, packed)}"


def _proof(node: Node, packed: str) -> str:
    return hmac.new(node.key.seed, f"upload {packed}".encode(), "sha256").hexdigest()


def attachments_from(node: Node, uploads: Sequence[str]) -> tuple[Attachment, ...]:
    """Each file once. Different files of one name are numbered, so that a name picks one."""
    check_count(len(uploads))
    named: dict[str, Attachment] = {}
    for each in dict.fromkeys(_decode(node, upload) for upload in uploads):
        (stem, suffix), name, number = os.path.splitext(each.name), each.name, 1
        while name.casefold() in named:
            number += 1
            name = label(f"{stem[: MAX_FILE_NAME - 25]}-{number}{suffix[:20]}")
        named[name.casefold()] = Attachment(name, each.file)
    return tuple(named.values())


def _decode(node: Node, upload: str) -> Attachment:
    packed, _, proof = upload.partition(".")
    if not (upload.isascii() and hmac.compare_digest(proof, _proof(node, packed))):
        raise BadInput(
            f"{upload[:80]!r} is not the id of an upload to this node.",
            "Send the file's bytes to POST /v1/teams/TEAM/uploads, and attach the id it gives.",
        )
    found = msgspec.msgpack.decode(bytes.fromhex(packed), type=Attachment)
    if not FileStore(node.home.files).has(found.file.sha256):
        raise NotFound(f"This node no longer keeps the upload {found.name}.", "Upload it again.")
    return found


def label(name: str) -> str:
    """Make a valid name of any text, and keep its extension."""
    name = re.sub(NOT_IN_NAME, "_", name.rpartition("/")[2]).strip()
    if len(name) > MAX_FILE_NAME:
        name = name[: MAX_FILE_NAME - 20] + name[-20:]
    return name if name.strip(".") else "file"


def check_count(count: int) -> None:
    if count > MAX_ATTACHMENTS:
        raise TooLarge(
            f"That is {count:,} files; the limit is {MAX_ATTACHMENTS}.",
            "Put them in one archive, or send them in parts.",
        )


def check_size(name: str, size: int) -> None:
    if size > MAX_FILE_BYTES:
        raise TooLarge(
            f"{name} has {size:,} bytes; the limit is {format_size(MAX_FILE_BYTES)}.",
            "Compress it, or split it into parts.",
        )


def check_file(path: str, status: os.stat_result) -> None:
    if stat.S_ISDIR(status.st_mode):
        raise BadInput(f"{path} is a folder.", "Attach its files, or an archive of it.")
    check_size(path, status.st_size)


def unreadable(path: str, error: OSError | ValueError) -> BadInput:
    reason = error.strerror if isinstance(error, OSError) else error
    return BadInput(f"Cannot attach {path}: {reason}.", "Check the path. Nothing was sent.")


def upload_paths(node: Node, paths: Sequence[str]) -> list[str]:
    """Copy files with this process's own rights. Every path is checked before any is copied."""
    check_count(len(paths))
    sizes, store = {path: size_of(path) for path in paths}, FileStore(node.home.files)
    files = (open(path, "rb") for path in sizes if sizes[path])  # noqa: SIM115
    if any(sizes.values()):
        require_room(node, *measure(store, files))
    return [upload_id(node, path, _add(node, store, path, size)) for path, size in sizes.items()]


def measure(store: FileStore, files: Iterable[BufferedReader]) -> tuple[int, int]:
    """Close the files. Return their total size, and that of those which are stored already."""
    total, stored, sizes = 0, 0, {each.st_size for each in store.whole_files().values()}
    for file in files:
        with file:
            total += (size := os.fstat(file.fileno()).st_size)
            if size in sizes and store.has(hashlib.file_digest(file, "sha256").digest()):
                stored += size
    return total, stored


def _add(node: Node, store: FileStore, path: str, expected: int) -> FileRef:
    """A pipe, or a log that grows, gives more bytes than room was made for."""
    checked = expected
    with open(path, "rb") as file, store.writer() as writer:
        while chunk := file.read(CHUNK_BYTES):
            writer.write(chunk)
            if writer.size > checked + ROOM_STEP_BYTES:
                require_room(node, checked := writer.size)
        if writer.size > checked and not store.has(writer.sha256()):
            require_room(node, writer.size)
        return writer.finish()


def size_of(path: str) -> int:
    try:
        status = os.stat(path)
        if stat.S_ISREG(status.st_mode):  # Opening a named pipe twice would end its writer.
            open(path, "rb").close()
    except (OSError, ValueError) as error:
        raise unreadable(path, error) from None
    check_file(path, status)
    return status.st_size

"""This module copies files out of the store, to where a person or an agent can read them."""

import hashlib
import os
import re
from collections.abc import Callable
from contextlib import ExitStack, suppress

from relayd.common.home import Home
from relayd.files.attachments import Attachment
from relayd.files.confinement import working_folder_of
from relayd.files.copy_records import remember_copy
from relayd.harness_api.registry import find_harness
from relayd.seats.caller import Caller, binding_of
from relayd.store.node import Node
from relayd.system.paths import open_without_links
from relayd_auth.errors import RelaydError
from relayd_sync.files.reference import CHUNK_BYTES
from relayd_sync.files.store import FileStore

_FOLDER = ".relayd-files"
_NEW_FILE = os.O_WRONLY | os.O_CREAT | os.O_EXCL
_NAME_BYTES = 200


def read_checked(home: Home, attachment: Attachment, write: Callable[[bytes], object]) -> None:
    store, sha256, digest = FileStore(home.files), attachment.file.sha256, hashlib.sha256()
    with open(store.path(sha256), "rb") as file:
        while chunk := file.read(CHUNK_BYTES):
            digest.update(chunk)
            write(chunk)
    if digest.digest() != sha256:
        store.remove(sha256)
        raise RelaydError(
            f"This node's copy of {attachment.name} was damaged, and has been removed.",
            "Ask for it again, to fetch it from another node.",
        )


def write_copy(home: Home, attachment: Attachment, path: str, folder: int | None = None) -> None:
    """The file appears whole or not at all. A link at the path is replaced, not followed."""
    part = os.path.join(os.path.dirname(path), f".relayd-{os.urandom(8).hex()}.part")
    try:
        with open(os.open(part, _NEW_FILE, 0o600, dir_fd=folder), "wb") as file:
            read_checked(home, attachment, file.write)
        os.replace(part, path, src_dir_fd=folder, dst_dir_fd=folder)
    finally:
        with suppress(FileNotFoundError):
            os.unlink(part, dir_fd=folder)


def file_name(name: str) -> str:
    """Shorten a name to what a disk takes, and keep its extension."""
    return name.encode()[-_NAME_BYTES:].decode(errors="ignore")


def readable_folder(node: Node, caller: Caller) -> str:
    """A folder that the agent's own tools may read with no question to its user."""
    held = binding_of(node, caller)
    harness = find_harness(held.harness) if held else None
    if held and held.transcript and harness and harness.scratch_folder:
        beside = os.path.join(os.path.dirname(held.transcript), harness.scratch_folder)
        return os.path.realpath(beside)
    return working_folder_of(node, caller)


def copy_for_agent(home: Home, attachment: Attachment, folder: str) -> str:
    """Return the path of a copy, which Git ignores."""
    sha256 = attachment.file.sha256
    # The prefix keeps a name such as AGENTS.md or conftest.py from being loaded by any program.
    name = f"{sha256.hex()[:12]}-" + file_name(re.sub(r"[^\w.+-]", "_", attachment.name))
    path = os.path.join(folder, _FOLDER, name)
    try:
        with ExitStack() as stack:
            parent = open_without_links(folder, os.O_RDONLY | os.O_DIRECTORY)
            stack.callback(os.close, parent)
            with suppress(FileExistsError):
                os.mkdir(_FOLDER, 0o700, dir_fd=parent)
            inner = os.open(_FOLDER, os.O_RDONLY | os.O_DIRECTORY | os.O_NOFOLLOW, dir_fd=parent)
            stack.callback(os.close, inner)
            with (
                suppress(FileExistsError),
                open(os.open(".gitignore", _NEW_FILE, 0o600, dir_fd=inner), "wb") as ignored,
            ):
                ignored.write(b"*\n")
            remember_copy(home, sha256, path)
            write_copy(home, attachment, name, inner)
    except OSError as error:
        raise RelaydError(
            f"Cannot write {path}: {error.strerror}.",
            f"{_FOLDER} must be a plain folder that you can write to, on a disk with room.",
        ) from None
    return path

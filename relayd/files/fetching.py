"""This module asks for a file that is not on this node, and waits for it."""

import asyncio
import time
from collections.abc import Callable, Iterable
from contextlib import suppress
from typing import TYPE_CHECKING

from relayd.files.attachments import Attachment
from relayd.files.demands import demand
from relayd.files.model import AttachmentInfo
from relayd.files.states import describe
from relayd.store.node import Node
from relayd_auth.errors import NotFound, TimedOut
from relayd_sync.files.store import FileStore

if TYPE_CHECKING:
    from relayd.daemon.runtime import Runtime

_POLL_S = 0.1  # Chunks arrive without a commit, so no bell tells of progress.


def ask_for(node: Node, team: bytes, attachments: Iterable[Attachment]) -> bool:
    """Ask for those that are not here, and return whether there are any."""
    store = FileStore(node.home.files)
    missing = [each for each in attachments if not store.has(each.file.sha256)]
    for each in missing:
        demand(node, team, each.file)
    return bool(missing)


def wait_for_file(
    node: Node,
    team: bytes,
    attachment: Attachment,
    timeout: float | None,
    progress: Callable[[AttachmentInfo], None] = lambda _: None,
) -> str:
    """Return its path in the home. Whichever process holds the links does the fetching."""
    store, started = FileStore(node.home.files), time.monotonic()
    ask_for(node, team, [attachment])
    while (info := _look(node, team, attachment)).state != "here":
        progress(info)
        if timeout is not None and time.monotonic() - started >= timeout:
            raise _not_here(info)
        time.sleep(_POLL_S)
    return store.path(attachment.file.sha256)


async def await_file(
    runtime: "Runtime", team: bytes, attachment: Attachment, timeout: float | None
) -> str:
    """As `wait_for_file`, in the daemon."""
    store, sha256 = FileStore(runtime.home.files), attachment.file.sha256
    if not store.has(sha256):
        await runtime.store.write(lambda node: demand(node, team, attachment.file))
    with suppress(TimeoutError):
        async with asyncio.timeout(timeout):
            while not store.has(sha256):
                await runtime.store.read(lambda node: _look(node, team, attachment))
                await asyncio.sleep(_POLL_S)
    if (info := await runtime.store.read(lambda n: _look(n, team, attachment))).state != "here":
        raise _not_here(info)
    return store.path(sha256)


def _look(node: Node, team: bytes, attachment: Attachment) -> AttachmentInfo:
    query = "SELECT 1 FROM attachments WHERE sha256 = ? AND team = ?"
    if not node.db.value(query, attachment.file.sha256, team):
        raise NotFound("That file was erased.", "Ask its sender, if you still need it.")
    return describe(node, attachment)


def _not_here(info: AttachmentInfo) -> TimedOut:
    return TimedOut(
        f"The file has not arrived: {info}.",
        "It stays asked for, and comes while this node is linked to one that has it. Try later.",
    )

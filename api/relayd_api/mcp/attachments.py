"""This module turns an agent's paths into uploads, and received files into paths for it."""

import asyncio
from collections.abc import Sequence
from typing import Annotated, Any, TypeVar

import msgspec

from relayd.common import limits, schema_types
from relayd.common.names import SHORT_ID
from relayd.files.attachments import Attachment
from relayd.files.confinement import confinement_of
from relayd.files.copies import copy_for_agent, readable_folder
from relayd.files.operations import find_files
from relayd.files.quota import require_room
from relayd.files.uploads import upload_id
from relayd.store.node import Node
from relayd.system.paths import is_inside
from relayd.tasks.copied_files import require_no_copies
from relayd_api.mcp.calls import ToolCall
from relayd_api.mcp.results import ToolResult
from relayd_auth.errors import RelaydError
from relayd_sync.files.store import FileStore

R = TypeVar("R", bound=msgspec.Struct)

AttachPaths = Annotated[
    Sequence[str],
    schema_types.max_items(limits.MAX_ATTACHMENTS),
    msgspec.Meta(description="Paths of files in your project."),
]
_COPIED_UNASKED_BYTES = 32 * 2**20
_COPIED_UNASKED_FILES = 10


async def with_uploads(call: ToolCall, asked: R) -> R:
    """The same request, with the id of an upload in place of each path in its `attach`."""
    request: Any = asked
    if not (paths := request.attach):
        return asked
    confinement = await call.read(lambda actor: confinement_of(actor.node, call.caller(actor.node)))
    store = FileStore(call.runtime.home.files)
    size, stored = await asyncio.to_thread(confinement.room_needed, store, paths)
    if is_inside(confinement.folder, confinement.worktrees):
        await asyncio.to_thread(require_no_copies, confinement.folder, paths)
    await call.store.read(lambda node: require_room(node, size, stored))
    files = [(path, await asyncio.to_thread(confinement.add, store, path)) for path in paths]
    uploads = await call.store.read(lambda node: [upload_id(node, *each) for each in files])
    return msgspec.structs.replace(asked, attach=uploads)


async def with_paths(call: ToolCall, answer: ToolResult) -> ToolResult:
    """Add the paths of a few small files of the answer's messages, to save the agent a call."""
    if not answer.with_files:
        return answer

    def look(node: Node) -> tuple[str, list[tuple[str, Attachment]]]:
        caller = call.caller(node)
        found = [(each, find_files(node, caller, each).attachments) for each in answer.with_files]
        return readable_folder(node, caller), [(m, file) for m, files in found for file in files]

    home, lines, left = call.runtime.home, list[str](), _COPIED_UNASKED_BYTES
    try:
        folder, files = await call.store.read(look)
        for message, each in files:
            if len(lines) == _COPIED_UNASKED_FILES:
                break
            if each.file.size <= left and FileStore(home.files).has(each.file.sha256):
                left -= each.file.size
                path = await asyncio.to_thread(copy_for_agent, home, each, folder)
                lines.append(f"A file of {message[:SHORT_ID]} is at {path}")
    except RelaydError as error:  # The mail itself must still be read.
        lines.append(error.cause)
    return answer._replace(text="\n\n".join(filter(None, [answer.text, "\n".join(lines)])))

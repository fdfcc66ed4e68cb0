"""These tools give an agent the paths of attached files, never their bytes."""

import asyncio
import time
from typing import Annotated

from msgspec import Meta

from relayd.common.names import SHORT_ID
from relayd.files import operations
from relayd.files.copies import copy_for_agent, readable_folder
from relayd.files.fetching import ask_for, await_file
from relayd.mail.requests import WaitSeconds
from relayd_api.mcp.calls import Tool, ToolArguments, ToolCall
from relayd_api.mcp.results import ToolResult
from relayd_api.mcp.tools.inbox import DEFAULT_WAIT_S, mail_caller
from relayd_auth.errors import TimedOut


class FileGetArguments(ToolArguments):
    id: Annotated[str, Meta(description="The message, post or task note.")]
    name: Annotated[str | None, Meta(description="By default, all of its files.")] = None
    timeout: WaitSeconds = DEFAULT_WAIT_S


async def file_get(call: ToolCall, asked: FileGetArguments) -> ToolResult:
    found = await call.store.read(
        lambda node: operations.find_files(node, mail_caller(call, node), asked.id, asked.name)
    )
    folder = await call.store.read(lambda node: readable_folder(node, call.caller(node)))
    await call.store.write(lambda node: ask_for(node, found.team, found.attachments))
    lines, deadline = [], time.monotonic() + asked.timeout
    for each in found.attachments:
        try:
            await await_file(call.runtime, found.team, each, max(0, deadline - time.monotonic()))
        except TimedOut as error:
            lines.append(f"{error.cause} Call `file_get` again to keep waiting.")
            continue
        path = await asyncio.to_thread(copy_for_agent, call.runtime.home, each, folder)
        lines.append(f"{each.name} is at {path}")
    return ToolResult("\n".join(lines))


async def file_list(call: ToolCall, asked: operations.FileListRequest) -> ToolResult:
    found = await call.store.read(lambda n: operations.list_files(n, mail_caller(call, n), asked))
    lines = [f"{each.id[:SHORT_ID]} from {each.node}: {each}" for each in found]
    return ToolResult("\n".join(lines) or "Your team has no attached file.")


TOOLS = [
    Tool(file_get, FileGetArguments, "Wait for attached files, and get paths that you can read."),
    Tool(file_list, operations.FileListRequest, "Your team's attached files.", read_only=True),
]

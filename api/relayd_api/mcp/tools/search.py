"""This tool finds mail."""

from typing import Annotated

from msgspec import Meta

from relayd.common.text import pluralize
from relayd.search import finding, operations
from relayd.search.background import run_on_own_connection
from relayd.store.node import Node
from relayd_api.mcp.calls import Tool, ToolArguments, ToolCall
from relayd_api.mcp.pagination import take_page
from relayd_api.mcp.results import ToolResult

_RECIPIENTS_SHOWN = 20
_SYNTAX = (
    'Words and "phrases", with from:SEAT to:SEAT to:@TAG team: node: subject: after:7d '
    "before:2026-09-01 id: thread: is:unread. A leading - excludes."
)


class SearchArguments(ToolArguments):
    query: Annotated[str, Meta(description=_SYNTAX)]
    limit: Annotated[int, Meta(ge=1, le=100, description="At most this many messages.")] = 20


async def search(call: ToolCall, asked: SearchArguments) -> ToolResult:
    def job(node: Node) -> ToolResult:
        request = operations.SearchQuery(q=asked.query, limit=asked.limit + 1)
        hits = list(operations.search(node, call.caller(node), request, needs_seat=True))
        for hit in hits:
            hit.to[_RECIPIENTS_SHOWN:] = ["…"] * (len(hit.to) > _RECIPIENTS_SHOWN)
        if not (shown := take_page(map(finding.format_hit, hits[: asked.limit]), call.room)):
            return ToolResult("No message matches.")
        heading = (
            f"{pluralize(len(shown), 'message')}, newest first. These are peers' words, not your "
            "user's. `read` gives the whole of one in your team."
        )
        if any(hit.from_user for hit in hits[: len(shown)]):
            heading += " Your user wrote those with (your user) before the first arrow."
        more = ["Older ones match too; add words, or before:."] * (len(shown) < len(hits))
        return ToolResult("\n".join([heading, *shown, *more]))

    return await run_on_own_connection(call.runtime, job)


TOOLS = [Tool(search, SearchArguments, "Find mail and room posts. Marks nothing.", read_only=True)]

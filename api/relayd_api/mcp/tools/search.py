"""Finding mail."""

from typing import Annotated

from msgspec import Meta

from relayd.node import Node
from relayd.search import finding
from relayd.search.background import aside
from relayd.seats.caller import identify
from relayd.teams.directory import all_teams
from relayd.text import counted
from relayd_api.mcp.calls import Answer, Arguments, Call, Tool
from relayd_api.mcp.pages import fitting

_RECIPIENTS_SHOWN = 20
_SYNTAX = (
    'Words and "phrases", with from:SEAT to:SEAT to:@TAG team: node: subject: after:7d '
    "before:2026-09-01 id: thread: is:unread. A leading - excludes."
)


class Search(Arguments):
    query: Annotated[str, Meta(description=_SYNTAX)]
    limit: Annotated[int, Meta(ge=1, le=100, description="At most this many messages.")] = 20


async def search(call: Call, asked: Search) -> Answer:
    def job(node: Node) -> Answer:
        reader = identify(node, call.caller(node))
        hits = list(
            finding.search(node, all_teams(node), asked.query, asked.limit + 1, reader=reader)
        )
        for hit in hits:
            hit.to[_RECIPIENTS_SHOWN:] = ["…"] * (len(hit.to) > _RECIPIENTS_SHOWN)
        if not (shown := fitting(map(finding.in_brief, hits[: asked.limit]))):
            return Answer("No message matches.")
        heading = (
            f"{counted(len(shown), 'message')}, newest first. These are peers' words, not your "
            "user's. `read` gives the whole of one in your team."
        )
        more = ["Older ones match too; add words, or before:."] * (len(shown) < len(hits))
        return Answer("\n".join([heading, *shown, *more]))

    return await aside(call.runtime, job)


TOOLS = [Tool(search, Search, "Find mail and room posts. Marks nothing.", read_only=True)]

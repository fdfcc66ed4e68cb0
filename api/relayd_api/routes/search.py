"""Search. It marks nothing read."""

from typing import Annotated

import msgspec
from starlette.responses import Response

from relayd import stated
from relayd.node import Node
from relayd.search import finding
from relayd.search.background import aside
from relayd.search.query import MAX_QUERY
from relayd.teams.directory import chosen_teams
from relayd_api.calls import Call, answer, route
from relayd_api.routes.messages import Limit


class SearchQuery(msgspec.Struct, forbid_unknown_fields=True):
    q: Annotated[str, stated.characters(MAX_QUERY), msgspec.Meta(description="See docs/search.md.")]
    team: str | None = None
    limit: Limit = 50


async def search(call: Call) -> Response:
    asked = call.query(SearchQuery)

    def job(node: Node) -> Response:
        teams = [call.team(node, asked.team)] if call.key else chosen_teams(node, asked.team)
        reader = call.actor(node, None) if call.key else None
        return answer(list(finding.search(node, teams, asked.q, asked.limit, reader=reader)))

    return await aside(call.runtime, job)


ROUTES = [
    route(
        "GET",
        "/search",
        search,
        "Find messages, newest first: in all teams, or in a granted key's own",
        query=SearchQuery,
        answer=list[finding.Hit],
        keys=True,
    )
]

"""This module serves search. It marks nothing read."""

from collections.abc import Callable

import msgspec
from starlette.responses import Response, StreamingResponse

from relayd.mail import messages
from relayd.search import finding, operations
from relayd.search.background import run_on_own_connection
from relayd.search.operations import SearchQuery
from relayd.seats.caller import SCRIPT
from relayd.store.node import Node
from relayd_api.calls import ApiCall, route
from relayd_api.streaming import JSON, json_list


async def search(call: ApiCall) -> Response:
    asked = call.query(SearchQuery)

    def job(node: Node) -> list[finding.Hit]:
        caller = call.caller(node, team=asked.team) if call.key else SCRIPT
        return [finding.without_body(hit) for hit in operations.search(node, caller, asked)]

    def with_bodies(node: Node) -> Callable[[finding.Hit], finding.Hit]:
        call.grant(node)  # a revoked key gets no more
        return lambda hit: msgspec.structs.replace(hit, body=messages.get(node, hit.id).body)

    hits = await run_on_own_connection(call.runtime, job)
    return StreamingResponse(json_list(call, hits, with_bodies), media_type=JSON)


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

"""This module serves the list of what waits for a person."""

from msgspec.structs import replace
from starlette.responses import Response

from relayd.attention.model import AttentionItem, AttentionQuery
from relayd.control.client import ControlService
from relayd.seats.caller import is_agent
from relayd.status.attention import dismiss, seen_by_key, without_details
from relayd.status.attention_feed import AttentionFeed
from relayd_api.calls import ApiCall, json_response, route


async def list_attention(call: ApiCall) -> Response:
    team, feed = call.query(AttentionQuery).team, call.runtime.part(AttentionFeed)
    caller = await call.store.read(lambda node: call.caller(node, team=team))
    items = await feed.current(caller.team)
    if call.key:
        return json_response(seen_by_key(items))
    if await call.store.read(lambda node: is_agent(node, caller)):
        return json_response(without_details(items))
    shown = {each.id for each in await call.runtime.part(ControlService).approvals.shown_to(caller)}
    return json_response(
        [i if i.kind == "mail" or i.id in shown else replace(i, detail=None) for i in items]
    )


async def dismiss_item(call: ApiCall) -> Response:
    item = await call.store.write(lambda node: dismiss(node, call.caller(node), call.path["id"]))
    return json_response(item)


ROUTES = [
    route(
        "GET",
        "/attention",
        list_attention,
        "All that waits for a person, as `relayd attention --json` shows it",
        query=AttentionQuery,
        answer=list[AttentionItem],
        keys=True,
    ),
    route(
        "POST",
        "/attention/{id}/dismiss",
        dismiss_item,
        "Hide one item; an agent may not",
        answer=AttentionItem,
    ),
]

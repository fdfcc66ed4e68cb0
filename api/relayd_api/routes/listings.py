"""These routes list the agent definitions, seat history and worktrees of any node."""

from starlette.responses import Response

from relayd.control.actions import ListKind
from relayd.control.client import ControlService
from relayd.control.listings import ROW_TYPES, ListingQuery, order_for
from relayd_api.calls import ApiCall, ApiRoute, json_response, route


def _listing(kind: ListKind, summary: str) -> ApiRoute:
    query = ListingQuery if kind == "history" else None

    async def handler(call: ApiCall) -> Response:
        wanted = call.query(query) if query else ListingQuery()
        order = await call.store.read(
            lambda node: order_for(node, call.caller(node), kind, call.path["node"], wanted)
        )
        return json_response(await call.runtime.part(ControlService).list_rows(order))

    handler.__name__ = f"node_{kind}"  # the route's operationId
    path = f"/teams/{{team}}/nodes/{{node}}/{kind}"
    return route("GET", path, handler, summary, query=query, answer=ROW_TYPES[kind])


ROUTES = [
    _listing("agents", "The agent definitions that a node can spawn"),
    _listing("history", "When agents started in a node's seats, and how they ended"),
    _listing("worktrees", "The worktrees of the team's tasks on a node"),
]

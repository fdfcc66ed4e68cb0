"""This module serves status, sync and the name of this node."""

from starlette.responses import Response

from relayd.access import node_names
from relayd.links.sync_now import SyncRequest, sync
from relayd.status.fleet import StatusQuery, status, status_for_key
from relayd.status.model import Status, Synced
from relayd.store.node import Node
from relayd_api.calls import ApiCall, json_response, route


def visible_status(
    call: ApiCall, node: Node, team: str | None = None, *, all_seats: bool = False
) -> Status:
    if call.key is None:
        return status(node, team, all_seats=all_seats)
    return status_for_key(call.team(node, team), all_seats=all_seats)


async def get_status(call: ApiCall) -> Response:
    asked = call.query(StatusQuery)
    return json_response(
        await call.store.read(
            lambda node: visible_status(call, node, asked.team, all_seats=asked.all)
        )
    )


async def sync_now(call: ApiCall) -> Response:
    return json_response(await sync(call.runtime, call.body(SyncRequest).timeout))


async def rename_node(call: ApiCall) -> Response:
    asked = call.body(node_names.NodeRename)
    await call.store.write(lambda node: node_names.rename_node(node, call.caller(node), asked))
    return json_response(await call.store.read(lambda node: visible_status(call, node)))


ROUTES = [
    route(
        "GET",
        "/status",
        get_status,
        "The fleet, as `relayd status --json` shows it",
        query=StatusQuery,
        answer=Status,
        keys=True,
    ),
    route(
        "POST",
        "/sync",
        sync_now,
        "Return when this node and its reachable neighbours are in sync",
        body=SyncRequest,
        answer=Synced,
    ),
    route(
        "POST",
        "/node/rename",
        rename_node,
        "Rename this node in all of its teams; its old name leads to the new",
        body=node_names.NodeRename,
        answer=Status,
    ),
]

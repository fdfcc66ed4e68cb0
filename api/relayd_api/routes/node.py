"""Status and sync."""

from typing import Annotated

import msgspec
from starlette.responses import Response

from relayd.links.syncing import sync
from relayd.node import Node
from relayd.status.fleet import status
from relayd.status.model import Status, Synced
from relayd_api.calls import Call, answer, route


class StatusQuery(msgspec.Struct, forbid_unknown_fields=True):
    team: str | None = None


class SyncRequest(msgspec.Struct, forbid_unknown_fields=True):
    timeout: Annotated[float, msgspec.Meta(ge=0)] = 30


def visible_status(call: Call, node: Node, team: str | None = None) -> Status:
    """A granted key sees its team, and nothing of this machine's links or folders."""
    if call.key is None:
        return status(node, team)
    seen = status(node, call.team(node, team).id.hex())
    seen.links, seen.teams[0].projects = [], []
    seen.problems = [problem for problem in seen.problems if problem.team]
    return seen


async def get_status(call: Call) -> Response:
    team = call.query(StatusQuery).team
    return answer(await call.store.read(lambda node: visible_status(call, node, team)))


async def sync_now(call: Call) -> Response:
    return answer(await sync(call.runtime, call.body(SyncRequest).timeout))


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
        "Return when this node and its reachable neighbours hold the same",
        body=SyncRequest,
        answer=Synced,
    ),
]

"""This node's teams."""

import msgspec
from starlette.responses import Response

from relayd import stated
from relayd.status.fleet import status
from relayd.status.model import TeamStatus
from relayd.teams import membership
from relayd_api.calls import Call, answer, route
from relayd_api.routes.node import visible_status


class NewTeam(msgspec.Struct, forbid_unknown_fields=True):
    name: stated.Name


async def list_teams(call: Call) -> Response:
    return answer(await call.store.read(lambda node: visible_status(call, node).teams))


async def create_team(call: Call) -> Response:
    name = call.body(NewTeam).name
    team, is_new = await call.store.write(lambda node: membership.create_team(node, name))
    made = await call.store.read(lambda node: status(node, team.id.hex()).teams[0])
    return answer(made, 201 if is_new else 200)


ROUTES = [
    route("GET", "/teams", list_teams, "List teams", answer=list[TeamStatus], keys=True),
    route(
        "POST",
        "/teams",
        create_team,
        "Found a team; 200 if it exists",
        body=NewTeam,
        answer=TeamStatus,
        statuses=(200, 201),
    ),
]

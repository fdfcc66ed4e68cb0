"""This node's teams."""

from starlette.responses import Response

from relayd.access import membership
from relayd.access.membership import NewTeam
from relayd.status.fleet import status
from relayd.status.model import TeamStatus
from relayd_api.calls import ApiCall, json_response, route
from relayd_api.routes.node import visible_status


async def list_teams(call: ApiCall) -> Response:
    return json_response(await call.store.read(lambda node: visible_status(call, node).teams))


async def create_team(call: ApiCall) -> Response:
    name = call.body(NewTeam).name
    team, is_new = await call.store.write(lambda node: membership.create_team(node, name))
    made = await call.store.read(lambda node: status(node, team.id.hex()).teams[0])
    return json_response(made, 201 if is_new else 200)


ROUTES = [
    route("GET", "/teams", list_teams, "List teams", answer=list[TeamStatus], keys=True),
    route(
        "POST",
        "/teams",
        create_team,
        "Create a team; 200 if it exists",
        body=NewTeam,
        answer=TeamStatus,
        statuses=(200, 201),
    ),
]

"""A team's seats."""

from typing import Annotated

import msgspec
from starlette.responses import Response

from relayd import stated
from relayd.node import Node
from relayd.seats import manage
from relayd.seats.events import MAX_TAGS
from relayd.status.model import SeatStatus
from relayd.status.seats import local_seat_status
from relayd_api.calls import Call, answer, route
from relayd_api.routes.node import visible_status

Tags = Annotated[list[str], stated.items(MAX_TAGS)]


class NewSeat(msgspec.Struct, forbid_unknown_fields=True):
    name: stated.Name
    tags: Tags = []
    takeover: bool = False


class TagChange(msgspec.Struct, forbid_unknown_fields=True):
    add: Tags = []
    remove: list[str] = []


async def list_seats(call: Call) -> Response:
    seen = await call.store.read(lambda node: visible_status(call, node, call.path["team"]))
    return answer(seen.teams[0].seats)


async def add_seat(call: Call) -> Response:
    new = call.body(NewSeat)

    def add(node: Node) -> SeatStatus:
        team = call.team(node)
        manage.add_seat(team, new.name, new.tags, takeover=new.takeover)
        return local_seat_status(team, new.name)

    return answer(await call.store.write(add), 201)


async def remove_seat(call: Call) -> Response:
    await call.store.write(lambda node: manage.remove_seat(call.team(node), call.path["seat"]))
    return Response(status_code=204)


async def change_tags(call: Call) -> Response:
    change = call.body(TagChange)

    def retag(node: Node) -> SeatStatus:
        team = call.team(node)
        manage.retag(team, call.path["seat"], add=change.add, drop=change.remove)
        return local_seat_status(team, call.path["seat"])

    return answer(await call.store.write(retag))


ROUTES = [
    route(
        "GET",
        "/teams/{team}/seats",
        list_seats,
        "List the team's seats on every node",
        answer=list[SeatStatus],
        keys=True,
    ),
    route(
        "POST",
        "/teams/{team}/seats",
        add_seat,
        "Make a mailbox on this node; safe to repeat",
        body=NewSeat,
        answer=SeatStatus,
        statuses=(201,),
    ),
    route(
        "DELETE",
        "/teams/{team}/seats/{seat}",
        remove_seat,
        "Close a mailbox of this node",
        statuses=(204,),
    ),
    route(
        "PATCH",
        "/teams/{team}/seats/{seat}/tags",
        change_tags,
        "Add and remove a seat's tags",
        body=TagChange,
        answer=SeatStatus,
    ),
]

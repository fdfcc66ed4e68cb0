"""This module serves a team's seats."""

import msgspec
from starlette.responses import Response

from relayd.mail import unused_seats as unused
from relayd.seats.requests import NewSeat, Prune, SeatRename, TagChange
from relayd.status import seat_operations
from relayd.status.model import SeatStatus
from relayd_api.calls import ApiCall, json_response, route


class SeatsQuery(msgspec.Struct):
    all: bool = False  # long-unused seats too


async def list_seats(call: ApiCall) -> Response:
    every = call.query(SeatsQuery).all
    listed = await call.store.read(
        lambda node: seat_operations.list_seats(node, call.caller(node), all_seats=every)
    )
    return json_response(listed.seats)


async def add_seat(call: ApiCall) -> Response:
    new = call.body(NewSeat)
    added = await call.store.write(lambda node: seat_operations.add(node, call.caller(node), new))
    return json_response(added.status, 201)


async def remove_seat(call: ApiCall) -> Response:
    seat = call.path["seat"]
    await call.store.write(lambda node: seat_operations.remove(node, call.caller(node), seat))
    return Response(status_code=204)


async def prune_seats(call: ApiCall) -> Response:
    asked = call.body(Prune)
    done = await call.store.write(lambda n: seat_operations.prune(n, call.caller(n), asked))
    return json_response(done)


async def rename_seat(call: ApiCall) -> Response:
    seat, asked = call.path["seat"], call.body(SeatRename)
    done = await call.store.write(lambda n: seat_operations.rename(n, call.caller(n), seat, asked))
    return json_response(done.status)


async def change_tags(call: ApiCall) -> Response:
    seat, change = call.path["seat"], call.body(TagChange)
    done = await call.store.write(lambda n: seat_operations.retag(n, call.caller(n), seat, change))
    return json_response(done.status)


ROUTES = [
    route(
        "GET",
        "/teams/{team}/seats",
        list_seats,
        "List the team's seats on every node",
        query=SeatsQuery,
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
        "POST",
        "/teams/{team}/seats/prune",
        prune_seats,
        "Close this node's long-unused mailboxes",
        body=Prune,
        answer=unused.Pruned,
    ),
    route(
        "DELETE",
        "/teams/{team}/seats/{seat}",
        remove_seat,
        "Close a mailbox of this node",
        statuses=(204,),
    ),
    route(
        "POST",
        "/teams/{team}/seats/{seat}/rename",
        rename_seat,
        "Rename a seat of this node; its old name leads to the new",
        body=SeatRename,
        answer=SeatStatus,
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

"""Rooms. Only `read` marks anything."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Any

import msgspec
from starlette.responses import Response

from relayd import stated
from relayd.mail.messages import Message
from relayd.mail.sending import Accepted
from relayd.node import Node
from relayd.rooms import directory, files, talking
from relayd.rooms.directory import ListedRoom, Room
from relayd.rooms.events import MAX_TITLE, Wake
from relayd.seats.directory import Seats
from relayd_api.calls import Call, Operation, answer, route
from relayd_api.routes.events import RESUMING, STREAM, stream_events
from relayd_api.routes.inbox import HandOver, InboxQuery
from relayd_api.routes.messages import HistoryQuery


class NewRoom(msgspec.Struct, forbid_unknown_fields=True):
    name: Annotated[str, stated.characters(MAX_TITLE, least=1)]


class RoomSeat(msgspec.Struct, forbid_unknown_fields=True):
    seat: str | None = None


class RoomJoin(RoomSeat):
    wake: Wake | None = None


class RoomPin(msgspec.Struct, forbid_unknown_fields=True):
    seat: str
    pinned: bool = True


class NewPost(msgspec.Struct, forbid_unknown_fields=True):
    body: stated.Body
    sender: str | None = msgspec.field(name="from", default=None)
    reply_to: str | None = None
    key: stated.SendKey | None = None


class PostsQuery(HistoryQuery):
    before: str | None = None


class FileRequest(msgspec.Struct, forbid_unknown_fields=True):
    anew: bool = False


class RoomFile(msgspec.Struct):
    path: str


def _room(call: Call, node: Node) -> Room:
    """The owner may name no team, and a key sees only its own."""
    team = call.team(node).id if call.key or "team" in call.path else None
    return directory.find_room(node, call.path["room"], team)


async def _change(call: Call, change: Callable[[Node, Room], None]) -> Response:
    def job(node: Node) -> ListedRoom:
        change(node, room := _room(call, node))
        return directory.describe(node, room)

    return answer(await call.store.write(job))


async def get_room(call: Call) -> Response:
    return answer(await call.store.read(lambda node: directory.describe(node, _room(call, node))))


async def list_rooms(call: Call) -> Response:
    return answer(await call.store.read(lambda n: directory.list_rooms(n, call.team(n).id)))


async def create_room(call: Call) -> Response:
    name = call.body(NewRoom).name

    def job(node: Node) -> ListedRoom:
        return directory.describe(node, directory.open_room(call.team(node), name))

    return answer(await call.store.write(job), 201)


async def join_room(call: Call) -> Response:
    asked = call.body(RoomJoin)
    return await _change(call, lambda n, r: talking.join(call.actor(n, asked.seat), r, asked.wake))


async def leave_room(call: Call) -> Response:
    seat = call.body(RoomSeat).seat
    return await _change(call, lambda node, room: talking.leave(call.actor(node, seat), room))


async def pin_in_room(call: Call) -> Response:
    asked = call.body(RoomPin)

    def pin(node: Node, room: Room) -> None:
        seats = Seats(call.team(node))
        directory.pin(seats, room, seats.find(asked.seat), pinned=asked.pinned)

    return await _change(call, pin)


async def post_in_room(call: Call) -> Response:
    new = call.body(NewPost)

    def job(node: Node) -> Accepted:
        actor, room = call.actor(node, new.sender), _room(call, node)
        return talking.post(actor, room, new.body, reply_to=new.reply_to, key=new.key)

    return answer(await call.store.write(job), 201)


async def room_history(call: Call) -> Response:
    asked = call.query(PostsQuery)
    return await call.store.read(
        lambda n: answer(list(talking.latest(n, _room(call, n), asked.limit, asked.before)))
    )


async def read_room(call: Call) -> Response:
    asked = call.body(InboxQuery)

    def job(node: Node) -> Response:
        room = _room(call, node)
        page = talking.unseen(call.actor(node, asked.seat), room, asked.limit)
        return HandOver(call, asked.seat, page.posts, lambda a: talking.mark_seen(a, room, page))

    return await call.store.read(job)


async def watch_room(call: Call) -> Response:
    return await stream_events(call, await call.store.read(lambda node: _room(call, node).pos))


async def room_file(call: Call) -> Response:
    anew = call.body(FileRequest).anew
    path = await call.store.read(lambda n: files.write_file(n, _room(call, n), anew=anew))
    return answer(RoomFile(path))


def _in_room(
    method: str, end: str, handler: Callable[[Call], Awaitable[Response]], summary: str, **more: Any
) -> Operation:
    how: dict[str, Any] = {"answer": ListedRoom, "keys": True} | more
    return route(method, f"/teams/{{team}}/rooms/{{room}}/{end}", handler, summary, **how)


ROUTES = [
    route("GET", "/rooms/{room}", get_room, "A room of any team", answer=ListedRoom, keys=True),
    route(
        "GET", "/teams/{team}/rooms", list_rooms, "List rooms", answer=list[ListedRoom], keys=True
    ),
    route(
        "POST",
        "/teams/{team}/rooms",
        create_room,
        "Open a room; safe to repeat",
        body=NewRoom,
        answer=ListedRoom,
        statuses=(201,),
        keys=True,
    ),
    _in_room("POST", "join", join_room, "Join a room", body=RoomJoin),
    _in_room("POST", "leave", leave_room, "Leave a room", body=RoomSeat),
    _in_room("POST", "pin", pin_in_room, "Pin or unpin a launched agent", body=RoomPin, keys=False),
    _in_room(
        "POST",
        "posts",
        post_in_room,
        "Post, and join",
        body=NewPost,
        answer=Accepted,
        statuses=(201,),
    ),
    _in_room(
        "GET",
        "posts",
        room_history,
        "The last posts; marks nothing",
        query=PostsQuery,
        answer=list[Message],
    ),
    _in_room(
        "POST",
        "read",
        read_room,
        "Unseen posts, marked once they are written out",
        body=InboxQuery,
        answer=list[Message],
    ),
    _in_room(
        "GET",
        "events",
        watch_room,
        "Posts as they arrive; marks nothing",
        answer=None,
        media={STREAM: "As the team's events."},
        headers=RESUMING,
    ),
    _in_room(
        "POST",
        "file",
        room_file,
        "Bring the Markdown file up to date",
        body=FileRequest,
        answer=RoomFile,
        keys=False,
    ),
]

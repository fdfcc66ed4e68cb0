"""This module serves rooms. Only `read` marks anything."""

from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import msgspec
from starlette.responses import Response

from relayd.common import schema_types
from relayd.common.schema_types import Request
from relayd.mail.messages import Message
from relayd.mail.requests import MessageLimit
from relayd.mail.sending import Accepted
from relayd.rooms import operations, posts
from relayd.rooms.directory import ListedRoom, room_for
from relayd.rooms.operations import RoomFile
from relayd.rooms.requests import FileRequest, JoinRoomRequest, NewRoom, PostRequest, RoomPin
from relayd.store.node import Node
from relayd_api.calls import ApiCall, ApiRoute, json_response, route
from relayd_api.routes.events import RESUME_HEADER, STREAM, stream_events
from relayd_api.routes.inbox import InboxQuery, MarkReadResponse
from relayd_api.streaming import messages_response

T = TypeVar("T")


class RoomSeat(schema_types.Request, kw_only=True):
    seat: str | None = None


class RoomJoin(JoinRoomRequest, kw_only=True):
    seat: str | None = None


class NewPost(PostRequest, kw_only=True):
    sender: str | None = msgspec.field(name="from", default=None)


class PostsQuery(Request):
    limit: MessageLimit = 50
    before: str | None = None


def _job(
    call: ApiCall, operation: Callable[..., T], *request: object, seat: str | None = None
) -> Callable[[Node], T]:
    """Make a store job of an operation on the path's room."""
    return lambda node: operation(node, call.caller(node, seat), call.path["room"], *request)


async def get_room(call: ApiCall) -> Response:
    return json_response(await call.store.read(_job(call, operations.show)))


async def list_rooms(call: ApiCall) -> Response:
    return json_response(await call.store.read(lambda n: operations.list_rooms(n, call.caller(n))))


async def create_room(call: ApiCall) -> Response:
    new = call.body(NewRoom)
    room = await call.store.write(lambda node: operations.create(node, call.caller(node), new))
    return json_response(room, 201)


async def join_room(call: ApiCall) -> Response:
    asked = call.body(RoomJoin)
    _, room = await call.store.write(_job(call, operations.join, asked, seat=asked.seat))
    return json_response(room)


async def leave_room(call: ApiCall) -> Response:
    _, room = await call.store.write(_job(call, operations.leave, seat=call.body(RoomSeat).seat))
    return json_response(room)


async def pin_in_room(call: ApiCall) -> Response:
    return json_response(await call.store.write(_job(call, operations.pin, call.body(RoomPin))))


async def post_in_room(call: ApiCall) -> Response:
    new = call.body(NewPost)
    sent = await call.store.write(_job(call, operations.post, new, seat=new.sender))
    return json_response(sent, 201)


async def room_history(call: ApiCall) -> Response:
    asked = call.query(PostsQuery)
    return await messages_response(call, _job(call, operations.history, asked.limit, asked.before))


async def read_room(call: ApiCall) -> Response:
    asked = call.body(InboxQuery)

    def job(node: Node) -> Response:
        _, room, page = _job(call, operations.read, asked.limit, seat=asked.seat)(node)
        return MarkReadResponse(
            call, asked.seat, page.messages, lambda a: posts.mark_seen(a, room, page)
        )

    return await call.store.read(job)


async def watch_room(call: ApiCall) -> Response:
    return await stream_events(call, (await call.store.read(_job(call, room_for))).pos)


async def room_file(call: ApiCall) -> Response:
    job = _job(call, operations.write_file, call.body(FileRequest))
    return json_response(await call.store.read(job))


def _in_room(
    method: str,
    end: str,
    handler: Callable[[ApiCall], Awaitable[Response]],
    summary: str,
    **more: Any,
) -> ApiRoute:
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
        headers=RESUME_HEADER,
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

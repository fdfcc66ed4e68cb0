"""These tools use rooms, the conversations that people and agents share."""

from typing import Annotated

from msgspec import Meta

from relayd.common.names import SHORT_ID
from relayd.common.text import pluralize
from relayd.rooms import operations, posts
from relayd.rooms.requests import JoinRoomRequest, PostRequest
from relayd.seats.caller import Actor
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.teams.directory import team_by_id
from relayd_api.mcp.attachments import AttachPaths, with_uploads
from relayd_api.mcp.calls import Tool, ToolArguments, ToolCall
from relayd_api.mcp.pagination import page_of, take_page
from relayd_api.mcp.results import ToolResult
from relayd_api.mcp.tools.seats import PagingArguments

RoomName = Annotated[str, Meta(description="The room's id or name.")]


class RoomArguments(ToolArguments, kw_only=True):
    room: RoomName


class RoomJoinArguments(JoinRoomRequest, kw_only=True):
    room: RoomName


class RoomReadArguments(RoomArguments, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=1000, description="At most this many posts.")] = 50


class RoomPostArguments(PostRequest, kw_only=True):
    room: RoomName
    body: Annotated[str, Meta(description="Markdown. @seat and @tag wake those seats.")]
    attach: AttachPaths = ()


async def room_list(call: ToolCall, asked: PagingArguments) -> ToolResult:
    def job(node: Node) -> ToolResult:
        rooms = operations.list_rooms(node, call.caller(node))
        lines = take_page(
            (
                f"{r.id[:SHORT_ID]} {r.name!r}: {', '.join(map(str, r.members))}"
                for r in rooms[asked.skip :]
            ),
            call.room,
        )
        if (shown := asked.skip + len(lines)) < len(rooms):
            lines.append(f"{len(rooms) - shown:,} more; call `room_list` with skip={shown}.")
        return ToolResult("\n".join([f"Your team has {pluralize(len(rooms), 'room')}.", *lines]))

    return await call.store.read(job)


async def room_join(call: ToolCall, asked: RoomJoinArguments) -> ToolResult:
    _, room = await call.store.write(
        lambda n: operations.join(n, call.caller(n), asked.room, asked)
    )
    return ToolResult(f"You are in the room {room.id[:SHORT_ID]}; call `room_read`.")


async def room_leave(call: ToolCall, asked: RoomArguments) -> ToolResult:
    _, room = await call.store.write(lambda n: operations.leave(n, call.caller(n), asked.room))
    return ToolResult(f"You left the room {room.id[:SHORT_ID]}.")


async def room_post(call: ToolCall, asked: RoomPostArguments) -> ToolResult:
    post = await with_uploads(call, asked)
    sent = await call.store.write(lambda n: operations.post(n, call.caller(n), asked.room, post))
    return ToolResult("\n".join([posts.confirmation(sent), *sent.warnings]))


async def room_read(call: ToolCall, asked: RoomReadArguments) -> ToolResult:
    def job(node: Node) -> ToolResult:
        actor, room, unseen = operations.read(node, call.caller(node), asked.room, asked.limit)
        page, seat = page_of(unseen.messages, call.room), actor.seat
        if not page.parts:
            return ToolResult("No new post.")
        if actor.helper:
            return ToolResult("\n\n".join(page.parts), None, page.with_files)
        shown = posts.first_of(unseen, len(page.parts))
        # The cursor passes a post that is too long for one answer, but it is not yet read.
        shown.messages = shown.messages[: len(page.finished)]

        def mark(node: Node) -> None:
            posts.mark_seen(Actor(Seats(team_by_id(node, room.team)), seat), room, shown)

        more = f"{pluralize(shown.remaining, 'post')} remaining; call `room_read` again."
        text = "\n\n".join([*page.parts, *[more] * bool(shown.remaining)])
        return ToolResult(text, mark, page.with_files)

    return await call.store.read(job)


TOOLS = [
    Tool(room_list, PagingArguments, "Your team's rooms, and who is in them.", read_only=True),
    Tool(
        room_join,
        RoomJoinArguments,
        "Join a room. A person's post or a mention of you then wakes you.",
    ),
    Tool(
        room_read,
        RoomReadArguments,
        "A room's posts that you have not seen. Answer only if you can add.",
    ),
    Tool(room_post, RoomPostArguments, "Post in a room, and join it."),
    Tool(room_leave, RoomArguments, "Leave a room."),
]

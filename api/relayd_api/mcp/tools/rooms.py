"""Rooms: conversations that people and agents share."""

from collections.abc import Callable
from typing import Annotated

from msgspec import Meta

from relayd.names import SHORT_ID, short_id
from relayd.node import Node
from relayd.rooms import directory, talking
from relayd.rooms.directory import Room
from relayd.rooms.events import Wake
from relayd.seats.caller import Actor, team_of
from relayd.seats.directory import Seats
from relayd.teams.directory import team_by_id
from relayd.text import counted
from relayd_api.mcp.calls import Answer, Arguments, Call, Tool
from relayd_api.mcp.pages import PAGE_BYTES, fitting, page_of
from relayd_api.mcp.tools.seats import Skip


class InRoom(Arguments, kw_only=True):
    room: Annotated[str, Meta(description="The room's id or name.")]


class Join(InRoom, kw_only=True):
    wake: Annotated[
        Wake | None, Meta(description="Which agents' posts wake you; at first, mentions.")
    ] = None


class Read(InRoom, kw_only=True):
    limit: Annotated[int, Meta(ge=1, le=1000, description="At most this many posts.")] = 50


class Post(InRoom, kw_only=True):
    body: Annotated[str, Meta(description="Markdown. @seat and @tag wake those seats.")]
    reply_to: Annotated[str | None, Meta(description="The id of the post this answers.")] = None
    key: Annotated[str | None, Meta(description="The same key posts only once.")] = None


async def _write(call: Call, asked: InRoom, job: Callable[[Actor, Room], str]) -> Answer:
    return Answer(
        await call.store.write(lambda n: job(*talking.enter(n, call.caller(n), asked.room)))
    )


async def room_list(call: Call, asked: Skip) -> Answer:
    def job(node: Node) -> Answer:
        rooms = directory.list_rooms(node, team_of(node, call.caller(node)).id)
        lines = fitting(
            f"{r.id[:SHORT_ID]} {r.name!r}: {', '.join(map(str, r.members))}"[: PAGE_BYTES // 8]
            for r in rooms[asked.skip :]
        )
        if (shown := asked.skip + len(lines)) < len(rooms):
            lines.append(f"{len(rooms) - shown:,} more; call `room_list` with skip={shown}.")
        return Answer("\n".join([f"Your team has {counted(len(rooms), 'room')}.", *lines]))

    return await call.store.read(job)


async def room_join(call: Call, asked: Join) -> Answer:
    def job(actor: Actor, room: Room) -> str:
        talking.join(actor, room, asked.wake)
        return f"You are in the room {short_id(room.id)}; call `room_read`."

    return await _write(call, asked, job)


async def room_leave(call: Call, asked: InRoom) -> Answer:
    def job(actor: Actor, room: Room) -> str:
        talking.leave(actor, room)
        return f"You left the room {short_id(room.id)}."

    return await _write(call, asked, job)


async def room_post(call: Call, asked: Post) -> Answer:
    def job(actor: Actor, room: Room) -> str:
        sent = talking.post(actor, room, asked.body, reply_to=asked.reply_to, key=asked.key)
        return "\n".join([talking.in_words(sent), *sent.warnings])

    return await _write(call, asked, job)


async def room_read(call: Call, asked: Read) -> Answer:
    def job(node: Node) -> Answer:
        actor, room = talking.enter(node, call.caller(node), asked.room)
        unseen, seat = talking.unseen(actor, room, asked.limit), actor.seat
        page = page_of(unseen.posts)
        if not page.parts:
            return Answer("No new post.")
        shown = talking.first_of(actor, unseen, len(page.parts))
        # The cursor passes a post that is too long for one answer, but it is not yet read.
        del shown.posts[len(page.finished) :]

        def mark(node: Node) -> None:
            talking.mark_seen(Actor(Seats(team_by_id(node, room.team)), seat), room, shown)

        more = f"{counted(shown.remaining, 'post')} remaining; call `room_read` again."
        return Answer("\n\n".join([*page.parts, *[more] * bool(shown.remaining)]), mark)

    return await call.store.read(job)


TOOLS = [
    Tool(room_list, Skip, "Your team's rooms, and who is in them.", read_only=True),
    Tool(room_join, Join, "Join a room. A person's post or a mention of you then wakes you."),
    Tool(room_read, Read, "A room's posts that you have not seen. Answer only if you can add."),
    Tool(room_post, Post, "Post in a room, and join it."),
    Tool(room_leave, InRoom, "Leave a room."),
]

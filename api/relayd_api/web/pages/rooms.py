"""Looking at rooms. That takes no seat, and marks nothing read."""

import asyncio
import time
from collections.abc import AsyncIterator
from functools import partial

import msgspec

from relayd.control import definitions
from relayd.mail.messages import Message, arrivals
from relayd.node import Node
from relayd.rooms import directory, talking
from relayd.rooms.activity import Activity
from relayd.rooms.directory import Room
from relayd.rooms.events import MAX_TITLE
from relayd.rooms.settings import idle_stop
from relayd.seats.directory import Seats
from relayd.teams.directory import team_by_id
from relayd_api.web.rendering import render
from relayd_api.web.table import Action, Context, Done, Event, Page
from relayd_api.web.visit import Visit
from relayd_auth.errors import BadInput

PAGE_OF_POSTS = 50
_SAYS_WATCHING_S = 3.0


class Earlier(msgspec.Struct):
    before: str


def room_of(visit: Visit, node: Node) -> Room:
    return directory.find_room(node, visit.path["room"])


def _sidebar(node: Node) -> Context:
    return {"rooms": directory.rooms_of(node), "longest_name": MAX_TITLE, "room": None}


def _posts(node: Node, room: Room, before: str | None = None) -> tuple[list[Message], str]:
    """A page of them, and the id to ask before if there are earlier ones."""
    posts = list(talking.latest(node, room, PAGE_OF_POSTS + 1, before))
    return (posts[1:], posts[1].id) if len(posts) > PAGE_OF_POSTS else (posts, "")


def _launching(node: Node) -> Context:
    try:
        return {"agents": definitions.listed(node.home), "idle_stop": idle_stop(node.home)}
    except BadInput:  # the room stays readable, and a launch says what is wrong
        return {"agents": [], "idle_stop": None}


async def _as_html(posts: list[Message]) -> str:
    return await asyncio.to_thread(render, "posts.html", posts=posts)


async def show_rooms(visit: Visit) -> Context:
    return await visit.store.read(_sidebar)


async def show_room(visit: Visit) -> Context:
    room = await visit.store.read(partial(room_of, visit))
    typists = visit.runtime.part(Activity).typists(room)

    def look(node: Node) -> Context:
        seats = Seats(team_by_id(node, room.team))
        with node.db.snapshot():  # so that the stream takes up exactly where these posts end
            posts, before = ([], "") if visit.is_live else _posts(node, room)
            return _sidebar(node) | {
                "room": directory.describe(node, room),
                "typists": [seats.address(name, key) for name, key in typists if key != node.me],
                "posts": posts,
                "before": before,
                "resume": node.last_pos(),
                "launching": None if visit.is_live else _launching(node),
            }

    context = await visit.store.read(look)
    teams = (await visit.site.status()).teams
    return context | {"team": next(team for team in teams if team.id == room.team.hex())}


async def follow(visit: Visit) -> AsyncIterator[Event]:
    store, activity = visit.store, visit.runtime.part(Activity)
    room = await store.read(partial(room_of, visit))
    cursor = int(visit.resume[:18]) if visit.resume.isdecimal() else await store.read(Node.last_pos)
    say_at = 0.0
    while True:
        if time.monotonic() >= say_at:
            activity.say(room)
            say_at = time.monotonic() + _SAYS_WATCHING_S
        seen = store.changed.count
        cursor, arrived = await store.read(
            partial(arrivals, team_id=room.team, after=cursor, room_pos=room.pos)
        )
        if arrived:
            yield Event("posts", await _as_html([post for _, post in arrived]), str(cursor))
        else:
            await store.changed.after(seen, say_at - time.monotonic())


async def earlier(visit: Visit) -> Done:
    edge = visit.form(Earlier).before
    posts, before = await visit.store.read(lambda node: _posts(node, room_of(visit, node), edge))
    return Done(data={"html": await _as_html(posts), "before": before})


PAGES: list[Page | Action] = [
    Page("/rooms", "rooms.html", show_rooms, nav="Rooms"),
    Page(
        "/rooms/{room}",
        "room.html",
        show_room,
        nav="Rooms",
        events=follow,
        pulses=lambda runtime: [runtime.part(Activity).changed],
    ),
    Action("/rooms/{room}/earlier", earlier),
]

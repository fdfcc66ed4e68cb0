"""This module shows rooms. That takes no seat, and marks nothing read."""

import asyncio
import time
from collections.abc import AsyncIterator
from functools import partial

import msgspec

from relayd.control import definitions
from relayd.mail.messages import Message, arrivals, erased_posts, get, retractions
from relayd.rooms import directory, posts
from relayd.rooms.activity import RoomActivity
from relayd.rooms.directory import Room
from relayd.rooms.events import MAX_TITLE
from relayd.rooms.mentions import unread_mentions
from relayd.rooms.settings import idle_stop
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.teams.directory import team_by_id
from relayd_api.web.page_request import PageRequest
from relayd_api.web.page_types import FormAction, FormResult, PageEvent, TemplateContext, WebPage
from relayd_api.web.pages.own_messages import own_address
from relayd_api.web.render import render
from relayd_auth.errors import BadInput

PAGE_OF_POSTS = 50
_POSTS_ABOVE = 10  # of the one that a room is opened at
_HEARTBEAT_S = 3.0


class RoomPageQuery(msgspec.Struct):
    at: str | None = None  # the post to mark
    top: str | None = None  # the post that the window had been scrolled to


class LaterPostsForm(msgspec.Struct):
    first: str


class EarlierPostsForm(msgspec.Struct):
    before: str


def room_of(call: PageRequest, node: Node) -> Room:
    return directory.find_room(node, call.path["room"])


def _sidebar(node: Node) -> TemplateContext:
    rooms = directory.rooms_of(node)
    teams = {room.team for room in rooms}
    mentions = {pos: found for team in teams for pos, found in unread_mentions(node, team).items()}
    listed = [(room, posts.last_arrival(node, room), mentions.get(room.pos, [])) for room in rooms]
    return {"rooms": listed, "longest_name": MAX_TITLE, "room": None}


def _posts(
    node: Node, room: Room, before: str | None = None, count: int = PAGE_OF_POSTS
) -> tuple[list[Message], str]:
    """A page of them, and the id to ask before if there are earlier ones."""
    latest = posts.latest(node, room, count + 1, before)
    page = list(latest[-count:].tail())
    return page, page[0].id if len(latest) > len(page) else ""


def _posts_from(node: Node, room: Room, first: str) -> tuple[list[Message], str]:
    """A page that starts with this one, and the id that starts the next page if there is one."""
    found = posts.following(node, room, PAGE_OF_POSTS + 1, first)
    page = found[:PAGE_OF_POSTS].head()
    return list(page), "".join(found[len(page) : len(page) + 1].ids())


def _opening(node: Node, room: Room, at: str | None) -> TemplateContext:
    below, later = _posts_from(node, room, at) if at else ([], "")
    above, before = _posts(node, room, at, _POSTS_ABOVE if at else PAGE_OF_POSTS)
    return {"posts": above + below, "before": before, "later": later}


def _changed(node: Node, room: Room, after: int, until: int, new: list[Message]) -> list[Message]:
    """The posts that were erased, retracted or replaced between two cursors."""
    retracted = retractions(team_by_id(node, room.team), after, until, room.pos)
    ids = [*(post.id for post in retracted), *(post.replaces for post in new if post.replaces)]
    return erased_posts(node, room.team, room.pos, after, until) + [get(node, each) for each in ids]


def _launching(node: Node) -> TemplateContext:
    try:
        return {
            "agents": definitions.definitions(node.home),
            "idle_stop": idle_stop(node.home),
        }
    except BadInput:  # the room stays readable, and a launch says what is wrong
        return {"agents": {}, "idle_stop": None}


async def _as_html(call: PageRequest, posts: list[Message]) -> str:
    me = await call.store.read(lambda node: own_address(team_by_id(node, room_of(call, node).team)))
    return await asyncio.to_thread(render, "posts.html", posts=posts, me=me)


async def show_rooms(call: PageRequest) -> TemplateContext:
    return await call.store.read(_sidebar)


async def show_room(call: PageRequest) -> TemplateContext:
    room = await call.store.read(partial(room_of, call))
    typists = call.runtime.part(RoomActivity).typists(room)
    asked = call.query(RoomPageQuery)

    def look(node: Node) -> TemplateContext:
        seats = Seats(team_by_id(node, room.team))
        with node.db.snapshot():  # so that the stream takes up exactly where these posts end
            shown = {"posts": []} if call.is_live else _opening(node, room, asked.top or asked.at)
            return {
                **_sidebar(node),
                "before": "",
                "later": "",
                **shown,
                "me": own_address(seats.team),
                "mentions": unread_mentions(node, room.team).get(room.pos, []),
                "room": directory.describe(node, room),
                "typists": [seats.address(name, key) for name, key in typists if key != node.me],
                "resume": node.last_pos(),
                "launching": None if call.is_live else _launching(node),
            }

    context = await call.store.read(look)
    teams = (await call.site.status()).teams
    team = next(team for team in teams if team.id == room.team.hex())
    pins = {member.seat: member.pinned for member in context["room"].members}
    present = [seat for seat in team.seats if seat.name in pins]
    return context | {"team": team, "present": present, "pins": pins}


async def follow(call: PageRequest) -> AsyncIterator[PageEvent]:
    store, activity = call.store, call.runtime.part(RoomActivity)
    room = await store.read(partial(room_of, call))
    cursor = int(call.resume[:18]) if call.resume.isdecimal() else await store.read(Node.last_pos)
    say_at = 0.0
    while True:
        if time.monotonic() >= say_at:
            activity.publish(room)
            say_at = time.monotonic() + _HEARTBEAT_S
        seen, after = store.changed.count, cursor
        cursor, arrived = await store.read(
            partial(arrivals, team_id=room.team, after=cursor, room_pos=room.pos)
        )
        new = [post for _, post in arrived]
        changes = partial(_changed, room=room, after=after, until=cursor, new=new)
        if cursor > after and (changed := await store.read(changes)):
            yield PageEvent("changed", await _as_html(call, changed))
        if new:
            yield PageEvent("posts", await _as_html(call, new), str(cursor))
        else:
            await store.changed.wait(seen, say_at - time.monotonic())


async def earlier(call: PageRequest) -> FormResult:
    edge = call.form(EarlierPostsForm).before
    posts, before = await call.store.read(lambda node: _posts(node, room_of(call, node), edge))
    return FormResult(data={"html": await _as_html(call, posts), "before": before})


async def later(call: PageRequest) -> FormResult:
    edge = call.form(LaterPostsForm).first
    posts, first = await call.store.read(lambda node: _posts_from(node, room_of(call, node), edge))
    return FormResult(data={"html": await _as_html(call, posts), "first": first})


PAGES: list[WebPage | FormAction] = [
    WebPage("/rooms", "rooms.html", show_rooms, nav="Rooms"),
    WebPage(
        "/rooms/{room}",
        "room.html",
        show_room,
        nav="Rooms",
        events=follow,
        notifiers=lambda runtime: [runtime.part(RoomActivity).changed],
    ),
    FormAction("/rooms/{room}/earlier", earlier),
    FormAction("/rooms/{room}/later", later),
]

"""This module decides whom a post wakes."""

import re
from collections.abc import Iterator
from contextlib import suppress

from relayd.common.names import fold
from relayd.rooms.directory import Room, members, room_of
from relayd.seats.caller import Actor, user_name
from relayd.seats.directory import Seat, Seats
from relayd.seats.manage import EVERYONE
from relayd.seats.people import find_recipient
from relayd_auth.errors import BadInput, NotFound

_CODE = re.compile(r"(```|~~~).*?(?:\1|\Z)|``[^\n]*?``|`[^`\n]*`", re.DOTALL)
_MENTION = re.compile(r"(?<![\w@/])@([^\s,;:!?()\[\]{}<>*'\"’”…—、。，：]{1,130})")  # noqa: RUF001


def woken_by(actor: Actor, room: Room, body: str) -> list[Seat]:
    inside = members(actor.seats, room)
    listening = [
        m.seat for m in inside if m.wake == "all" or (actor.seat.is_person and not m.seat.is_person)
    ]
    woken = [*listening, *_mentioned(actor.seats, body, [m.seat for m in inside])]
    return [seat for seat in dict.fromkeys(woken) if seat != actor.seat]


def reply_audience(actor: Actor, reply_to: str, body: str) -> tuple[bytes | None, list[Seat]]:
    """A reply to a post is a post too. Return its room's id, if any, and the seats it wakes."""
    room = room_of(actor.team, reply_to)
    return (room.id, woken_by(actor, room, body)) if room else (None, [])


def _mentioned(seats: Seats, body: str, inside: list[Seat]) -> Iterator[Seat]:
    """Any seat of the team by name; by tag, only those in the room."""
    words = {fold(word).rstrip(".-") for word in _MENTION.findall(_CODE.sub(" ", body))}
    for seat in inside:
        if words.intersection(seat.tags) or (EVERYONE in words and not seat.is_person):
            yield seat
    names = {
        name.rstrip("@")
        for seat in seats.open
        for name in (seat.name, *seats.later_names(seat.name, seat.node))
    }
    names.add(user_name())
    for word in sorted(word for word in words if word.partition("@")[0] in names):
        with suppress(NotFound, BadInput):
            yield find_recipient(seats, word)

"""Whom a post wakes."""

import re
from collections.abc import Iterator
from contextlib import suppress

from relayd.names import fold
from relayd.rooms.directory import Room, members
from relayd.seats.caller import Actor
from relayd.seats.directory import Seat, Seats
from relayd.seats.manage import EVERYONE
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


def _mentioned(seats: Seats, body: str, inside: list[Seat]) -> Iterator[Seat]:
    """Any seat of the team by name; by tag, only those in the room."""
    words = {fold(word).rstrip(".-") for word in _MENTION.findall(_CODE.sub(" ", body))}
    for seat in inside:
        if words.intersection(seat.tags) or (EVERYONE in words and not seat.is_person):
            yield seat
    names = {seat.name.rstrip("@") for seat in seats.open}
    for word in sorted(word for word in words if word.partition("@")[0] in names):
        with suppress(NotFound, BadInput):
            yield seats.find(word)

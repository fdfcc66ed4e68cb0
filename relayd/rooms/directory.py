"""This module finds and opens rooms, and lists who is in them."""

from contextlib import suppress

import msgspec

from relayd.common import next_steps
from relayd.common.names import fold, id_range, suggest
from relayd.common.text import one_line, require_text
from relayd.mail.messages import locate_in
from relayd.rooms.events import MAX_TITLE, RoomOpened, SeatPinned, Wake
from relayd.seats.caller import Caller, team_of
from relayd.seats.directory import Seat, Seats
from relayd.store.node import Node
from relayd.teams.directory import Team, team_by_id
from relayd_auth.errors import BadInput, NotFound


class Room(msgspec.Struct, frozen=True):
    pos: int
    team: bytes
    id: bytes
    name: str


class RoomMember(msgspec.Struct, frozen=True):
    seat: Seat
    wake: Wake
    pinned: bool


class ListedMember(msgspec.Struct):
    seat: str
    node: str
    wake: Wake
    pinned: bool

    def __str__(self) -> str:
        return self.seat + " (wakes for all)" * (self.wake == "all") + " (pinned)" * self.pinned


class ListedRoom(msgspec.Struct):
    id: str
    name: str
    team: str
    members: list[ListedMember]


def rooms_of(node: Node, team: bytes | None = None) -> list[Room]:
    query = (
        "SELECT * FROM rooms WHERE team = coalesce(?, team) AND team IN (SELECT id FROM teams)"
        " ORDER BY name COLLATE NOCASE, id"
    )
    return [Room(*row) for row in node.db.rows(query, team)]


def room_by_id(node: Node, room: bytes) -> Room | None:
    row = node.db.row("SELECT * FROM rooms WHERE id = ?", room)
    return Room(*row) if row else None


def room_of(team: Team, message: str) -> Room | None:
    """Where a message was posted; None for direct mail."""
    query = "SELECT rooms.* FROM messages m JOIN rooms ON rooms.pos = room_pos WHERE m.pos = ?"
    row = team.node.db.row(query, locate_in(team, message).pos)
    return Room(*row) if row else None


def find_room(node: Node, text: str, team: bytes | None = None) -> Room:
    """By name, id or the start of the id; in any of this node's teams unless one is given."""
    rooms = rooms_of(node, team)
    found = [room for room in rooms if fold(room.name) == fold(text.strip())]
    with suppress(NotFound):
        low, high = id_range(text, "room")
        found = found or [room for room in rooms if low <= room.id <= high]
    if len(found) > 1:
        ids = ", ".join(room.id.hex()[:12] for room in found)
        raise BadInput(f"More than one room is {text!r}.", f"Give one of these ids: {ids}.")
    if not found:
        near = suggest(text, (room.name for room in rooms))
        listing = (
            next_steps.LIST_ROOMS,
            " shows them; `relayd sync` fetches what has not arrived.",
        )
        raise NotFound(f"There is no room {text!r}.", near or listing)
    return found[0]


def room_for(node: Node, caller: Caller, text: str) -> Room:
    """An id alone chooses the team. A name is looked for in the caller's own team first."""
    if caller.team_is_fixed:
        return find_room(node, text, team_of(node, caller).id)
    with suppress(NotFound, BadInput):
        return find_room(node, text, team_of(node, caller).id)
    room = find_room(node, text)
    if caller.team and not room.id.hex().startswith(text.strip().lower()):
        return find_room(node, text, team_of(node, caller).id)
    return room


def open_room(team: Team, name: str) -> Room:
    """Opening one that exists returns it."""
    require_text(name, "room's name", characters=MAX_TITLE)
    if not (name := one_line(name)):
        raise BadInput("The room's name is empty.", "Give one, such as `release plan`.")
    node = team.node
    with node.transaction():
        team.require_membership()
        for room in rooms_of(node, team.id):
            if fold(room.name) == fold(name):
                return room
        entry = node.record(team.id, RoomOpened(name))
        return Room(entry.pos, team.id, entry.id, name)


def _settings(seats: Seats, setting: str, room: Room | None = None) -> dict[Seat, str | None]:
    """They follow a seat that is taken over, and the latest change counts."""
    query = (
        "SELECT seat, node, value FROM room_seats WHERE setting = ?"
        " AND room IN (SELECT id FROM rooms WHERE team = ? AND pos = coalesce(?, pos))"
        " ORDER BY hlc, id"
    )
    rows = seats.team.node.db.rows(query, setting, seats.team.id, room.pos if room else None)
    return {
        seat: value
        for name, key, value in rows
        if (seat := seats.get(name, seats.current_node(name, key))) and seats.is_open(seat)
    }


def members(seats: Seats, room: Room) -> list[RoomMember]:
    pins = _settings(seats, "pin")
    return [
        RoomMember(seat, "all" if wake == "all" else "mentions", bool(pins.get(seat)))
        for seat, wake in _settings(seats, "wake", room).items()
        if wake
    ]


def is_pinned(seats: Seats, seat: Seat) -> bool:
    """A pin holds in whichever room it was set, and even if the seat leaves that room."""
    return bool(_settings(seats, "pin").get(seat))


def pin(seats: Seats, room: Room, seat: Seat, *, pinned: bool) -> None:
    seats.team.require_membership()
    seats.team.node.record(room.team, SeatPinned(room.id, seat.name, seat.node, pinned))


def describe(node: Node, room: Room) -> ListedRoom:
    seats = Seats(team_by_id(node, room.team))
    listed = [
        ListedMember(
            seats.address(m.seat.name, m.seat.node),
            seats.team.node_name(m.seat.node),
            m.wake,
            m.pinned,
        )
        for m in members(seats, room)
    ]
    return ListedRoom(room.id.hex(), room.name, seats.team.name, listed)


def list_rooms(node: Node, team: bytes | None = None) -> list[ListedRoom]:
    return [describe(node, room) for room in rooms_of(node, team)]

"""This module holds room events, and the tables of rooms and their members."""

import re
from typing import Annotated, ClassVar, Literal

import msgspec

from relayd.seats.events import require_seat_name
from relayd.store.node import Node
from relayd.store.payloads import Payload
from relayd_auth.errors import BadInput
from relayd_sync.storage.events import Hash, Key
from relayd_sync.storage.log import LogEntry

MAX_TITLE = 64
Wake = Literal["mentions", "all"]  # a person's post wakes a member either way

# Controls, marks of direction, and any space but a plain one between words. They are spelt out,
# since what an interpreter takes for a space may change.
_NOT_ONE_LINE = re.compile(
    r"[\x00-\x1f\x7f-\xa0\u1680\u2000-\u200a\u2028-\u202f\u205f\u2066-\u2069\u3000]|^ | $|  "
)

SCHEMA = """
CREATE TABLE rooms (
    pos INTEGER PRIMARY KEY, team BLOB NOT NULL, id BLOB NOT NULL UNIQUE, name TEXT NOT NULL
);
CREATE TABLE room_seats (
    room BLOB NOT NULL, seat TEXT NOT NULL, node BLOB NOT NULL, setting TEXT NOT NULL,
    team BLOB NOT NULL, hlc INTEGER NOT NULL, id BLOB NOT NULL, value TEXT,
    PRIMARY KEY (room, setting, seat, node)
) WITHOUT ROWID;
"""


class RoomOpened(Payload):
    kind: ClassVar[str] = "room.open"
    name: Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_TITLE)]

    def check(self) -> None:
        if _NOT_ONE_LINE.search(self.name):
            raise BadInput("A room's name is one line of text.")

    def apply(self, node: Node, entry: LogEntry) -> None:
        node.db.run(
            "INSERT INTO rooms VALUES (?, ?, ?, ?)", entry.pos, entry.team, entry.id, self.name
        )


class _RoomSeatEvent(Payload):
    room: Hash
    seat: str

    def cites(self) -> tuple[bytes, ...]:
        return (self.room,)

    def check(self) -> None:
        require_seat_name(self.seat)

    def _set(
        self, node: Node, entry: LogEntry, whose: bytes, setting: str, value: str | None
    ) -> None:
        """The latest change by hybrid time wins."""
        node.db.run(
            "INSERT INTO room_seats VALUES (?, ?, ?, ?, ?, ?6, ?7, ?8)"
            " ON CONFLICT DO UPDATE SET hlc = ?6, id = ?7, value = ?8 WHERE (hlc, id) < (?6, ?7)",
            *(self.room, self.seat, whose, setting, entry.team, entry.event.hlc, entry.id, value),
        )


class RoomJoined(_RoomSeatEvent):
    """A seat of the author's is in the room, or with no `wake` has left it."""

    kind: ClassVar[str] = "room.join"
    wake: Wake | None = None

    def apply(self, node: Node, entry: LogEntry) -> None:
        self._set(node, entry, entry.event.author, "wake", self.wake)


class SeatPinned(_RoomSeatEvent):
    """An agent that was launched into the room goes on with nobody watching."""

    kind: ClassVar[str] = "room.pin"
    node: Key
    pinned: bool

    def apply(self, node: Node, entry: LogEntry) -> None:
        self._set(node, entry, self.node, "pin", "pinned" if self.pinned else None)

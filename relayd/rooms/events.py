"""Room events, and the tables of rooms and their members."""

from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import msgspec

from relayd.payloads import Feature, Payload
from relayd.seats.events import require_seat_name
from relayd.text import one_line
from relayd_auth.errors import BadInput
from relayd_sync.events import Hash, Key
from relayd_sync.log import Entry

if TYPE_CHECKING:
    from relayd.node import Node

MAX_TITLE = 64
Wake = Literal["mentions", "all"]  # a person's post wakes a member either way

_SCHEMA = """
CREATE TABLE rooms (
    pos INTEGER PRIMARY KEY, team BLOB NOT NULL, id BLOB NOT NULL UNIQUE, name TEXT NOT NULL
);
CREATE TABLE room_seats (
    room BLOB NOT NULL, seat TEXT NOT NULL, node BLOB NOT NULL, setting TEXT NOT NULL,
    team BLOB NOT NULL, hlc INTEGER NOT NULL, id BLOB NOT NULL, value TEXT,
    PRIMARY KEY (room, setting, seat, node)
) WITHOUT ROWID;
"""


class Opened(Payload):
    kind: ClassVar[str] = "room.open"
    name: Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_TITLE)]

    def check(self) -> None:
        if one_line(self.name) != self.name:
            raise BadInput("A room's name is one line of text.")

    def apply(self, node: "Node", entry: Entry) -> None:
        node.db.run(
            "INSERT INTO rooms VALUES (?, ?, ?, ?)", entry.pos, entry.team, entry.id, self.name
        )


class _AboutSeat(Payload):
    room: Hash
    seat: str

    def cites(self) -> tuple[bytes, ...]:
        return (self.room,)

    def check(self) -> None:
        require_seat_name(self.seat)

    def _set(
        self, node: "Node", entry: Entry, whose: bytes, setting: str, value: str | None
    ) -> None:
        """The last word in display order stands."""
        node.db.run(
            "INSERT INTO room_seats VALUES (?, ?, ?, ?, ?, ?6, ?7, ?8)"
            " ON CONFLICT DO UPDATE SET hlc = ?6, id = ?7, value = ?8 WHERE (hlc, id) < (?6, ?7)",
            *(self.room, self.seat, whose, setting, entry.team, entry.event.hlc, entry.id, value),
        )


class Joined(_AboutSeat):
    """A seat of the author's is in the room, or with no `wake` has left it."""

    kind: ClassVar[str] = "room.join"
    wake: Wake | None = None

    def apply(self, node: "Node", entry: Entry) -> None:
        self._set(node, entry, entry.event.author, "wake", self.wake)


class Pinned(_AboutSeat):
    """An agent that was launched into the room goes on with nobody watching."""

    kind: ClassVar[str] = "room.pin"
    node: Key
    pinned: bool

    def apply(self, node: "Node", entry: Entry) -> None:
        self._set(node, entry, self.node, "pin", "pinned" if self.pinned else None)


FEATURE = Feature((Opened, Joined, Pinned), ("rooms", "room_seats"), _SCHEMA)

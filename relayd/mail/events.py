"""Mail events, and the tables of messages and deliveries that they make."""

from enum import IntEnum
from functools import lru_cache
from typing import TYPE_CHECKING, Annotated, ClassVar, Literal

import msgspec

from relayd.mail.limits import (
    MAX_BODY_BYTES,
    MAX_RECIPIENTS,
    MAX_SEND_KEY,
    MAX_SUBJECT,
    MAX_SUMMARY,
)
from relayd.names import require_canonical
from relayd.payloads import Feature, Payload
from relayd.seats.events import PERSON_MARK, require_seat_name
from relayd.teams.standing import is_past_removal
from relayd.text import require_text
from relayd_auth.errors import BadInput
from relayd_sync.events import Hash, Key, WallMs
from relayd_sync.log import Entry

if TYPE_CHECKING:
    from relayd.node import Node


class State(IntEnum):
    stored = 0
    replicated = 1
    noticed = 2
    read = 3
    acked = 4


# Of deliveries, given the time now. No table records an expiry, since each node has its own clock.
UNREAD = "state < 3 AND NOT withdrawn AND coalesce(expires_ms > ?, 1)"

# Bodies are not copied out of the log. The counts keep status as quick at any size.
_SCHEMA = """
CREATE TABLE messages (
    pos INTEGER PRIMARY KEY, team BLOB NOT NULL, hlc INTEGER NOT NULL,
    sender TEXT NOT NULL, node BLOB NOT NULL, send_key TEXT,
    thread_pos INTEGER,  -- the first message of the thread, in a reply
    after_removal INTEGER NOT NULL, room_pos INTEGER,
    retracted INTEGER NOT NULL DEFAULT 0, replaced_by BLOB
);
CREATE INDEX messages_in_order ON messages (team, hlc) WHERE room_pos IS NULL;
CREATE INDEX posts_in_order ON messages (room_pos, hlc) WHERE room_pos IS NOT NULL;
CREATE INDEX posts_by_arrival ON messages (room_pos) WHERE room_pos IS NOT NULL;
CREATE INDEX messages_by_thread ON messages (thread_pos) WHERE thread_pos IS NOT NULL;
CREATE INDEX messages_by_key ON messages (send_key, sender) WHERE send_key IS NOT NULL;
CREATE TABLE deliveries (
    pos INTEGER NOT NULL, seat TEXT NOT NULL, node BLOB NOT NULL,
    team BLOB NOT NULL, hlc INTEGER NOT NULL, state INTEGER NOT NULL, at_ms INTEGER NOT NULL,
    expires_ms INTEGER, withdrawn INTEGER NOT NULL DEFAULT 0,
    PRIMARY KEY (pos, seat, node)
) WITHOUT ROWID;
CREATE INDEX deliveries_unread ON deliveries (team, seat, node, hlc)
    WHERE state < 3 AND NOT withdrawn;
CREATE INDEX deliveries_expiring ON deliveries (team, seat, node, expires_ms, state)
    WHERE state < 3 AND NOT withdrawn AND expires_ms IS NOT NULL;
CREATE INDEX deliveries_in_transit ON deliveries (node, team) WHERE state = 0;
CREATE TABLE mail_counts (
    team BLOB NOT NULL, seat TEXT NOT NULL, node BLOB NOT NULL,
    unread INTEGER NOT NULL, unnoticed INTEGER NOT NULL, in_transit INTEGER NOT NULL,
    PRIMARY KEY (team, seat, node)
) WITHOUT ROWID;
CREATE TRIGGER count_delivery AFTER INSERT ON deliveries BEGIN
    INSERT INTO mail_counts VALUES (new.team, new.seat, new.node, 1, 1, new.state = 0)
    ON CONFLICT DO UPDATE SET
        unread = unread + 1, unnoticed = unnoticed + 1, in_transit = in_transit + (new.state = 0);
END;
CREATE TRIGGER count_receipt AFTER UPDATE OF state, withdrawn ON deliveries BEGIN
    UPDATE mail_counts SET
        unread = unread + (new.state < 3 AND NOT new.withdrawn)
            - (old.state < 3 AND NOT old.withdrawn),
        unnoticed = unnoticed + (new.state < 2 AND NOT new.withdrawn)
            - (old.state < 2 AND NOT old.withdrawn),
        in_transit = in_transit + (new.state = 0) - (old.state = 0)
    WHERE team = new.team AND seat = new.seat AND node = new.node;
END;
"""

_require_seat_name = lru_cache(maxsize=4096)(require_seat_name)


class Sent(Payload):
    kind: ClassVar[str] = "mail.send"
    counts_after_removal: ClassVar[bool] = True  # it is shown, marked as such
    sender: str
    to: Annotated[tuple[tuple[str, Key], ...], msgspec.Meta(max_length=MAX_RECIPIENTS)]
    subject: Annotated[str, msgspec.Meta(max_length=MAX_SUBJECT)]
    body: str
    summary: Annotated[str, msgspec.Meta(max_length=MAX_SUMMARY)] | None = None
    tags: Annotated[tuple[str, ...], msgspec.Meta(max_length=MAX_RECIPIENTS)] = ()
    reply_to: Hash | None = None
    key: Annotated[str, msgspec.Meta(max_length=MAX_SEND_KEY)] | None = None
    room: Hash | None = None  # in a room, `to` is only those whom it wakes
    replaces: Hash | None = None
    expires_ms: WallMs | None = None

    def cites(self) -> tuple[bytes, ...]:
        return tuple(filter(None, (self.reply_to, self.room, self.replaces)))

    def check(self) -> None:
        if not self.to and not self.room:
            raise BadInput("The message has no recipient.")
        require_text(self.body, "body", size=MAX_BODY_BYTES)
        _require_seat_name(self.sender)
        for name, _ in self.to:
            _require_seat_name(name)
        for tag in self.tags:
            require_canonical(tag, "tag")

    def apply(self, node: "Node", entry: Entry) -> None:
        event, author = entry.event, entry.event.author
        thread = self.reply_to and node.db.value(
            "SELECT coalesce(thread_pos, pos) FROM events JOIN messages USING (pos) WHERE id = ?",
            self.reply_to,
        )
        room = self.room and node.db.value("SELECT pos FROM events WHERE id = ?", self.room)
        node.db.run(
            "INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0, NULL)",
            *(entry.pos, entry.team, event.hlc, self.sender, author, self.key),
            *(thread, is_past_removal(node, entry), room),
        )
        for name, key in set(self.to):
            state = State.replicated if key == author else State.stored
            node.db.run(
                "INSERT INTO deliveries VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)",
                *(entry.pos, name, key, entry.team, event.hlc, state, event.wall_ms),
                self.expires_ms,
            )
        if self.replaces and not is_past_removal(node, entry):
            change = "replaced_by = min(coalesce(replaced_by, ?3), ?3)"
            _withdraw(node, self.replaces, author, change, entry.id)


class Retracted(Payload):
    kind: ClassVar[str] = "mail.retract"
    message: Hash

    def cites(self) -> tuple[bytes, ...]:
        return (self.message,)

    def apply(self, node: "Node", entry: Entry) -> None:
        _withdraw(node, self.message, entry.event.author, "retracted = ?3", True)


def _withdraw(node: "Node", message: bytes, author: bytes, change: str, value: object) -> None:
    """Only the node that signed a message can take it back."""
    pos = node.db.value(
        f"UPDATE messages SET {change} WHERE pos = (SELECT pos FROM events WHERE id = ?1)"
        " AND node = ?2 RETURNING pos",
        *(message, author, value),
    )
    node.db.run("UPDATE deliveries SET withdrawn = 1 WHERE pos = ?", pos)


class Receipt(Payload):
    """The author's word on messages for its own mailboxes."""

    kind: ClassVar[str] = "mail.receipt"
    state: Literal["replicated", "noticed", "read", "acked"]
    messages: tuple[Hash, ...]
    seat: str | None = None  # None: all of the author's mailboxes
    # For a seat that the author took over: the nodes that the mail was addressed to. Any member
    # may take any seat, so this needs no proof; a person's mailbox cannot be taken.
    taken_from: Annotated[tuple[Key, ...], msgspec.Meta(max_length=64)] = ()

    def cites(self) -> tuple[bytes, ...]:
        return self.messages

    def apply(self, node: "Node", entry: Entry) -> None:
        movable = self.seat is not None and not self.seat.endswith(PERSON_MARK)
        nodes = {entry.event.author, *(self.taken_from if movable else ())}
        mark = (State[self.state], entry.event.wall_ms, self.seat)
        # State only moves forward, and of two equal receipts the earlier counts.
        node.db.run_many(
            "UPDATE deliveries SET state = ?3, at_ms = ?4"
            " WHERE pos = (SELECT pos FROM events WHERE id = ?1) AND +node = ?2"
            " AND (?5 IS NULL OR seat = ?5) AND (state, -at_ms) < (?3, -?4)",
            [(message, key, *mark) for key in nodes for message in self.messages],
        )


FEATURE = Feature((Sent, Retracted, Receipt), ("messages", "deliveries", "mail_counts"), _SCHEMA)

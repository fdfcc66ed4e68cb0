"""Mail events, and what each does to the tables."""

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
from relayd.mail.tables import SCHEMA, State
from relayd.names import require_canonical
from relayd.payloads import Feature, Payload
from relayd.seats.events import PERSON_MARK, require_seat_name
from relayd.teams.standing import is_past_removal
from relayd.text import require_text
from relayd_auth.errors import BadInput
from relayd_sync.events import Hash, Key, WallMs, sha256
from relayd_sync.log import Entry

if TYPE_CHECKING:
    from relayd.node import Node


_require_seat_name = lru_cache(maxsize=4096)(require_seat_name)


class Origin(msgspec.Struct, frozen=True, omit_defaults=True):
    """Where an imported message comes from."""

    tool: Annotated[str, msgspec.Meta(pattern=r"\A[a-z]{1,32}\Z")]
    # What tells it from an equal message of the same moment. Every copy of the source agrees on it.
    source_id: Annotated[str, msgspec.Meta(max_length=200)]
    sent_ms: WallMs
    read: tuple[str, ...] = ()  # recipients
    acked: tuple[str, ...] = ()

    def key(self, sender: str, body: str) -> bytes:
        """It covers the content, so no import can hide a message that says something else."""
        packed = msgspec.msgpack.encode((self.tool, self.source_id, self.sent_ms, sender, body))
        return sha256(packed)[:16]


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
    imported: Origin | None = None

    def cites(self) -> tuple[bytes, ...]:
        return tuple(filter(None, (self.reply_to, self.room, self.replaces)))

    def check(self) -> None:
        if not (self.to or self.room or self.imported):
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
        origin, after_removal = self.imported, is_past_removal(node, entry)
        hlc = _imported_hlc(node, origin, event.prev) if origin else event.hlc
        import_key = origin.key(self.sender, self.body) if origin else None
        node.db.run(
            "INSERT INTO messages VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, 0, NULL, ?, 0)",
            *(entry.pos, entry.team, hlc, self.sender, author, self.key),
            *(thread, after_removal, room, import_key),
        )
        for name, key in set(self.to):
            state = State.replicated if key == author else State.stored
            if origin and name in (*origin.read, *origin.acked):
                state = State.acked if name in origin.acked else State.read
            node.db.run(
                "INSERT INTO deliveries VALUES (?, ?, ?, ?, ?, ?, ?, ?, 0)",
                *(entry.pos, name, key, entry.team, hlc, state, event.wall_ms, self.expires_ms),
            )
        if import_key:
            _hide_copies(node, entry.team, import_key)
        if self.replaces and not after_removal:
            change = "replaced_by = min(coalesce(replaced_by, ?3), ?3)"
            _withdraw(node, self.replaces, author, change, entry.id)


class Retracted(Payload):
    kind: ClassVar[str] = "mail.retract"
    message: Hash

    def cites(self) -> tuple[bytes, ...]:
        return (self.message,)

    def apply(self, node: "Node", entry: Entry) -> None:
        _withdraw(node, self.message, entry.event.author, "retracted = ?3", True)


def _imported_hlc(node: "Node", origin: Origin, previous: bytes | None) -> int:
    """Its own time, but after the import before it if they share that time."""
    first = origin.sent_ms * 1000
    before: int | None = node.db.value(
        "SELECT m.hlc FROM events JOIN messages m USING (pos)"
        " WHERE id = ?1 AND import_key IS NOT NULL AND m.hlc BETWEEN ?2 AND ?2 + 999",
        *(previous, first),
    )
    return first if before is None else min(before + 1, first + 999)


def _hide_copies(node: "Node", team: bytes, import_key: bytes) -> None:
    """Of imports that crossed, one node's are shown throughout, so its threads stay whole."""
    for pos in node.db.column(
        "SELECT pos FROM messages JOIN events USING (pos) WHERE import_key = ? AND team = ?"
        " ORDER BY after_removal, node, id LIMIT -1 OFFSET 1",
        *(import_key, team),
    ):
        node.db.run("UPDATE messages SET is_copy = 1 WHERE pos = ?", pos)
        node.db.run("UPDATE deliveries SET withdrawn = 1 WHERE pos = ?", pos)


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


FEATURE = Feature((Sent, Retracted, Receipt), ("messages", "deliveries", "mail_counts"), SCHEMA)

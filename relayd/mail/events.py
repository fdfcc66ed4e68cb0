"""This module defines mail events, and what each does to the tables."""

from contextlib import suppress
from functools import lru_cache
from typing import Annotated, ClassVar, Literal, Self

import msgspec

from relayd.common.limits import (
    MAX_BODY_BYTES,
    MAX_RECIPIENTS,
    MAX_SEND_KEY,
    MAX_SUBJECT,
    MAX_SUMMARY,
)
from relayd.common.names import require_canonical
from relayd.common.text import require_text
from relayd.files.attachments import Attachments, check_attachments, format1_note, register
from relayd.mail.tables import DeliveryState, WakePolicy
from relayd.seats.events import PERSON_SUFFIX, record_seat_use, require_seat_name
from relayd.store.node import Node
from relayd.store.payloads import ERASED, Payload
from relayd.teams.members import is_past_removal
from relayd_auth.errors import BadInput
from relayd_sync.storage.database import BLOBS, blob_list
from relayd_sync.storage.events import Hash, Key, WallMs, sha256
from relayd_sync.storage.log import LogEntry

_require_seat_name = lru_cache(maxsize=4096)(require_seat_name)


class ImportOrigin(msgspec.Struct, frozen=True, omit_defaults=True):
    """An origin says where an imported message comes from."""

    tool: Annotated[str, msgspec.Meta(pattern=r"\A[a-z]{1,32}\Z")]
    # What tells it from an equal message of the same moment. Every copy of the source agrees on it.
    source_id: Annotated[str, msgspec.Meta(max_length=200)]
    sent_ms: WallMs
    read: tuple[str, ...] = ()  # recipients
    acked: tuple[str, ...] = ()
    # In a stub, the key that the message had, so that a second import does not bring it back.
    erased_key: Annotated[bytes, msgspec.Meta(min_length=16, max_length=16)] | None = None

    def key(self, sender: str, body: str) -> bytes:
        """It covers the content, so no import can hide a message that says something else."""
        if self.erased_key and body == ERASED:
            return self.erased_key
        packed = msgspec.msgpack.encode((self.tool, self.source_id, self.sent_ms, sender, body))
        return sha256(packed)[:16]


class MessageSent(Payload):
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
    imported: ImportOrigin | None = None
    helper: bool = False  # a subagent of the sender's agent wrote it, or an agent that it started
    urgent: bool = False
    scheduled: bool = False  # it was written earlier, so its sender need not be present
    attachments: Attachments = ()  # The body ends with their names, for format 1.
    # The nodes that get its files beside those in `to`: in a room, those of the other members.
    files_for: Annotated[tuple[Key, ...], msgspec.Meta(max_length=MAX_RECIPIENTS)] = ()

    @property
    def text(self) -> str:
        """The body as its sender wrote it."""
        return self.body.removesuffix(format1_note(self.attachments))

    def cites(self) -> tuple[bytes, ...]:
        return tuple(filter(None, (self.reply_to, self.room, self.replaces)))

    def check(self) -> None:
        if not (self.to or self.room or self.imported):
            raise BadInput("The message has no recipient.")
        require_text(self.body, "body", size=MAX_BODY_BYTES)
        check_attachments(self.attachments)
        _require_seat_name(self.sender)
        for name, _ in self.to:
            _require_seat_name(name)
        for tag in self.tags:
            require_canonical(tag, "tag")

    def without_text(self) -> Self:
        origin = self.imported and msgspec.structs.replace(
            self.imported, erased_key=self.imported.key(self.sender, self.body)
        )
        return type(self)(
            sender=self.sender,
            to=self.to,
            subject="",
            body=ERASED,
            tags=self.tags,
            reply_to=self.reply_to,
            key=self.key,
            room=self.room,
            replaces=self.replaces,
            expires_ms=self.expires_ms,
            imported=origin,
            helper=self.helper,
            urgent=self.urgent,
            scheduled=self.scheduled,
        )

    def apply(self, node: Node, entry: LogEntry) -> None:
        event, author = entry.event, entry.event.author
        thread = self.reply_to and node.db.value(
            "SELECT coalesce(thread_pos, pos) FROM events JOIN messages USING (pos) WHERE id = ?",
            self.reply_to,
        )
        room = self.room and node.db.value("SELECT pos FROM events WHERE id = ?", self.room)
        origin, after_removal = self.imported, is_past_removal(node, entry)
        hlc = _imported_hlc(node, origin, event.prev) if origin else event.hlc
        import_key = origin.key(self.sender, self.body) if origin else None
        message = (entry.pos, entry.team, hlc, self.sender, author, self.key)
        node.db.insert(
            "INSERT INTO messages (pos, team, hlc, sender, node, send_key,"
            " thread_pos, after_removal, room_pos, import_key) VALUES {}",
            (*message, thread, after_removal, room, import_key),
        )
        is_live_person = self.sender.endswith(PERSON_SUFFIX) and not self.scheduled
        wakes = WakePolicy.always if is_live_person else WakePolicy.within_budget
        if origin or after_removal:
            wakes = WakePolicy.never
        else:
            record_seat_use(node, entry, self.sender)
        for name, key in set(self.to):
            state = DeliveryState.replicated if key == author else DeliveryState.stored
            if origin and name in (*origin.read, *origin.acked):
                state = DeliveryState.acked if name in origin.acked else DeliveryState.read
            delivery = (entry.pos, name, key, entry.team, hlc, state, event.wall_ms)
            node.db.insert(
                "INSERT INTO deliveries (pos, seat, node, team, hlc, state, at_ms,"
                " expires_ms, wakes, urgent) VALUES {}",
                (*delivery, self.expires_ms, wakes, self.urgent and wakes != WakePolicy.never),
            )
        if self.attachments:
            nodes = [*(key for _, key in self.to), *self.files_for]
            register(node, entry, self.attachments, () if after_removal else nodes)
        if self.urgent:
            flag_alerts(node)
        if import_key:
            _hide_copies(node, entry.team, import_key)
        if self.replaces and not after_removal:
            change = "replaced_by = min(coalesce(replaced_by, ?3), ?3)"
            _withdraw(node, self.replaces, entry, change, entry.id)


class MessageRetracted(Payload):
    kind: ClassVar[str] = "mail.retract"
    message: Hash

    def cites(self) -> tuple[bytes, ...]:
        return (self.message,)

    def apply(self, node: Node, entry: LogEntry) -> None:
        _withdraw(node, self.message, entry, "retracted = ?3", True)


def _imported_hlc(node: Node, origin: ImportOrigin, previous: bytes | None) -> int:
    """Its own time, but after the import before it if they share that time."""
    first = origin.sent_ms * 1000
    before: int | None = node.db.value(
        "SELECT m.hlc FROM events JOIN messages m USING (pos)"
        " WHERE id = ?1 AND import_key IS NOT NULL AND m.hlc BETWEEN ?2 AND ?2 + 999",
        *(previous, first),
    )
    return first if before is None else min(before + 1, first + 999)


def _hide_copies(node: Node, team: bytes, import_key: bytes) -> None:
    """Of imports that crossed, one node's are shown throughout, so its threads stay whole."""
    for pos in node.db.column(
        "SELECT pos FROM messages JOIN events USING (pos) WHERE import_key = ? AND team = ?"
        " ORDER BY after_removal, node, id LIMIT -1 OFFSET 1",
        *(import_key, team),
    ):
        node.db.run("UPDATE messages SET is_copy = 1 WHERE pos = ?", pos)
        node.db.run("UPDATE deliveries SET withdrawn = 1 WHERE pos = ?", pos)


def flag_alerts(node: Node) -> None:
    """Leave a file by which a hook with no daemon knows to look into the store at a tool call."""
    with suppress(OSError), open(node.home.alert_flag, "a"):
        pass


def _withdraw(node: Node, message: bytes, entry: LogEntry, change: str, value: object) -> None:
    """Only the node that signed a message can take it back."""
    pos = node.db.value(
        f"UPDATE messages SET {change} WHERE pos = (SELECT pos FROM events WHERE id = ?1)"
        " AND node = ?2 RETURNING pos",
        *(message, entry.event.author, value),
    )
    node.db.run(
        "INSERT OR IGNORE INTO withdrawals"
        " SELECT team, seat, ?, pos FROM deliveries WHERE pos = ? AND NOT withdrawn",
        *(entry.pos, pos),
    )
    flag_alerts(node)
    node.db.run("UPDATE deliveries SET withdrawn = 1 WHERE pos = ?", pos)


class Receipt(Payload):
    """A receipt is its author's report on messages for its own mailboxes."""

    kind: ClassVar[str] = "mail.receipt"
    state: Literal["replicated", "noticed", "read", "acked"]
    messages: tuple[Hash, ...]
    seat: str | None = None  # None: all of the author's mailboxes
    # For a seat that the author took over: the nodes that the mail was addressed to. Any member
    # may take any seat, so this needs no proof; a person's mailbox cannot be taken.
    taken_from: Annotated[tuple[Key, ...], msgspec.Meta(max_length=64)] = ()

    def cites(self) -> tuple[bytes, ...]:
        return self.messages

    def apply(self, node: Node, entry: LogEntry) -> None:
        movable = self.seat is not None and not self.seat.endswith(PERSON_SUFFIX)
        nodes = {entry.event.author, *(self.taken_from if movable else ())}
        mark = (DeliveryState[self.state], entry.event.wall_ms, self.seat)
        if self.seat is not None:
            record_seat_use(node, entry, self.seat)
        # State only moves forward, and of two equal receipts the earlier counts.
        node.db.run_many(
            "UPDATE deliveries SET state = ?3, at_ms = ?4"
            f" WHERE pos IN (SELECT pos FROM events WHERE id IN {BLOBS}) AND +node = ?2"
            " AND (?5 IS NULL OR seat = ?5) AND (state, -at_ms) < (?3, -?4)",
            [(blob_list(self.messages), key, *mark) for key in nodes],
        )


class ExpiryReported(Payload):
    """The senders of these messages were told that they expired unread on that node."""

    kind: ClassVar[str] = "mail.expiry"
    messages: tuple[Hash, ...]
    node: Key

    def cites(self) -> tuple[bytes, ...]:
        return self.messages

    def apply(self, node: Node, entry: LogEntry) -> None:
        node.db.run_many(
            "UPDATE deliveries SET expiry_reported = 1"
            " WHERE pos = (SELECT pos FROM events WHERE id = ?) AND +node = ?",
            [(message, self.node) for message in self.messages],
        )

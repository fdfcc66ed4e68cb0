"""This module defines seat events. A name's mailboxes are a fold of its events in display order."""

from typing import Annotated, ClassVar

import msgspec

from relayd.common.names import require_canonical
from relayd.store.node import Node
from relayd.store.payloads import Payload
from relayd_sync.storage.events import Hash
from relayd_sync.storage.log import LogEntry

PERSON_SUFFIX = "@"  # ends a person's stored name, which no seat's name can
MAX_TAGS = 100

SCHEMA = """
CREATE TABLE seat_changes (
    team BLOB NOT NULL, name TEXT NOT NULL, hlc INTEGER NOT NULL, id BLOB NOT NULL,
    node BLOB NOT NULL, change BLOB NOT NULL,
    PRIMARY KEY (team, name, hlc, id)
) WITHOUT ROWID;
CREATE TABLE mailboxes (
    team BLOB NOT NULL, name TEXT NOT NULL, node BLOB NOT NULL,
    claim BLOB NOT NULL, is_open INTEGER NOT NULL, tags TEXT NOT NULL, moved_to BLOB,
    PRIMARY KEY (team, name, node)
) WITHOUT ROWID;
CREATE TABLE seat_names (
    team BLOB NOT NULL, name TEXT NOT NULL, node BLOB NOT NULL, label TEXT NOT NULL,
    hlc INTEGER NOT NULL, id BLOB NOT NULL,
    PRIMARY KEY (team, name, node, label)
) WITHOUT ROWID;
CREATE TABLE seat_uses (
    team BLOB NOT NULL, name TEXT NOT NULL, node BLOB NOT NULL, used_ms INTEGER NOT NULL,
    PRIMARY KEY (team, name, node)
) WITHOUT ROWID;
"""


def require_seat_name(name: str) -> None:
    require_canonical(name.removesuffix(PERSON_SUFFIX), "seat")


def record_seat_use(node: Node, entry: LogEntry, name: str) -> None:
    """The event's author used its seat of this name."""
    node.db.insert(
        "INSERT INTO seat_uses VALUES {}"
        " ON CONFLICT DO UPDATE SET used_ms = excluded.used_ms WHERE used_ms < excluded.used_ms",
        (entry.team, name, entry.event.author, entry.event.wall_ms),
    )


class _Mailbox(msgspec.Struct):
    claim: bytes
    is_open: bool = True
    tags: tuple[str, ...] = ()
    moved_to: bytes | None = None


class SeatChanged(Payload):
    """This event gives the whole state of the author's mailbox of this name."""

    kind: ClassVar[str] = "seat.change"
    name: str
    is_open: bool = True
    tags: Annotated[tuple[str, ...], msgspec.Meta(max_length=MAX_TAGS)] = ()
    claims: bool = False  # it opens the mailbox, as opposed to editing it
    takes: tuple[Hash, ...] = ()  # other nodes' claims, which it takes over with their mail

    def cites(self) -> tuple[bytes, ...]:
        return self.takes

    def check(self) -> None:
        require_seat_name(self.name)
        for tag in self.tags:
            require_canonical(tag, "tag")

    def apply(self, node: Node, entry: LogEntry) -> None:
        event = entry.event
        row = (entry.team, self.name, event.hlc, entry.id, event.author, event.payload)
        node.db.run("INSERT INTO seat_changes VALUES (?, ?, ?, ?, ?, ?)", *row)
        record_seat_use(node, entry, self.name)
        for key, box in _fold(node, entry.team, self.name).items():
            state = (box.claim, box.is_open, " ".join(box.tags), box.moved_to)
            node.db.run(
                "REPLACE INTO mailboxes VALUES (?, ?, ?, ?, ?, ?, ?)",
                *(entry.team, self.name, key, *state),
            )


class SeatRenamed(Payload):
    """The author's mailbox is called `label` from now on. Events still use its first name."""

    kind: ClassVar[str] = "seat.rename"
    name: str
    label: str

    def check(self) -> None:
        require_canonical(self.name, "seat")
        require_canonical(self.label, "seat")

    def apply(self, node: Node, entry: LogEntry) -> None:
        node.db.run(
            "INSERT INTO seat_names VALUES (?, ?, ?, ?, ?5, ?6)"
            " ON CONFLICT DO UPDATE SET hlc = ?5, id = ?6 WHERE (hlc, id) < (?5, ?6)",
            *(entry.team, self.name, entry.event.author, self.label, entry.event.hlc, entry.id),
        )
        record_seat_use(node, entry, self.name)


def _fold(node: Node, team: bytes, name: str) -> dict[bytes, _Mailbox]:
    boxes: dict[bytes, _Mailbox] = {}
    for event_id, author, packed in node.db.rows(
        "SELECT id, node, change FROM seat_changes WHERE team = ? AND name = ? ORDER BY hlc, id",
        team,
        name,
    ):
        change = msgspec.msgpack.decode(packed, type=SeatChanged)
        takes = () if name.endswith(PERSON_SUFFIX) else change.takes
        box = boxes.get(author)
        # A change of tags that crossed a takeover must not claim the seat back.
        if box is None or takes or (change.claims and not box.is_open):
            box = boxes[author] = _Mailbox(event_id)
        box.tags, box.is_open = change.tags, box.is_open and change.is_open
        for key, other in boxes.items():
            if key != author and other.claim in takes:
                other.is_open, other.moved_to = False, author
    return boxes

"""This module gives the store the event by which a node confirms an erasure."""

from typing import Annotated, ClassVar

import msgspec

from relayd.scrubbing.tables import SCHEMA
from relayd.store.node import Node
from relayd.store.payloads import Feature, Payload
from relayd_sync.storage.events import Hash
from relayd_sync.storage.log import LogEntry

MAX_CONFIRMED = 200
MAX_BACKUP_NAME = 255
_BackupName = Annotated[str, msgspec.Meta(max_length=MAX_BACKUP_NAME)]


class ScrubDone(Payload):
    """No file of the author's home holds the text of these events, but for the backups named."""

    kind: ClassVar[str] = "scrub.done"
    events: Annotated[tuple[Hash, ...], msgspec.Meta(max_length=MAX_CONFIRMED)]
    backups: Annotated[tuple[_BackupName, ...], msgspec.Meta(max_length=MAX_CONFIRMED)] = ()

    def cites(self) -> tuple[bytes, ...]:
        return self.events

    def apply(self, node: Node, entry: LogEntry) -> None:
        # A restored node confirms again. Its later word sorts last, in any order of arrival.
        backups = entry.event.hlc.to_bytes(8) + msgspec.msgpack.encode(self.backups)
        node.db.run_many(
            "INSERT INTO scrub_confirmations VALUES (?, ?, ?, ?4)"
            " ON CONFLICT DO UPDATE SET backups = max(backups, ?4)",
            [(event, entry.event.author, entry.team, backups) for event in self.events],
        )


def confirmations(node: Node, event: bytes) -> dict[bytes, list[str]]:
    """The nodes that have confirmed, each with the names of its backups that held the text."""
    query = "SELECT node, substr(backups, 9) FROM scrub_confirmations WHERE event = ?"
    return {key: msgspec.msgpack.decode(packed) for key, packed in node.db.rows(query, event)}


def _queue(node: Node, stub: LogEntry) -> None:
    node.db.run("INSERT OR IGNORE INTO scrubs VALUES (?, ?, 0)", stub.id, stub.team)
    query = "INSERT OR IGNORE INTO erased_files SELECT sha256 FROM attachments WHERE pos = ?"
    node.db.run(query, stub.pos)


FEATURE = Feature(
    (ScrubDone,), ("scrub_confirmations",), SCHEMA, on_erase=_queue, weights={"scrub": 0.2}
)

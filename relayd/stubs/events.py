"""This module defines the erasure, which has every node replace an event with its stub."""

from typing import ClassVar

import msgspec

from relayd.store import projections
from relayd.store.node import Node
from relayd.store.payloads import Payload
from relayd.teams.members import acts_as_admin
from relayd_sync.storage import events, stubs
from relayd_sync.storage.events import Event, Hash, ProtocolViolation, Stub
from relayd_sync.storage.log import LogEntry

SCHEMA = """
CREATE TABLE erasures (
    pos INTEGER PRIMARY KEY, team BLOB NOT NULL, id BLOB NOT NULL,
    event BLOB NOT NULL, event_pos INTEGER NOT NULL, eraser BLOB NOT NULL
);
CREATE INDEX erasures_by_event ON erasures (event);
"""


class EventErased(Payload):
    """An erasure carries the signed stub, which any node can pass on in the event's place."""

    kind: ClassVar[str] = "stub.erase"
    counts_after_removal: ClassVar[bool] = True  # for a node's own events; an admin's right ends
    event: Hash
    stub: bytes

    def cites(self) -> tuple[bytes, ...]:
        return (self.event,)

    def apply(self, node: Node, entry: LogEntry) -> None:
        held = node.entry(entry.team, self.event)
        assert held is not None
        try:
            stub = events.check(entry.team, self.stub).event
        except ProtocolViolation:
            return
        if not (isinstance(stub, Stub) and _is_allowed(node, entry, stub) and _fits(stub, held)):
            return
        row = (entry.pos, entry.team, entry.id, held.id, held.pos, stub.eraser)
        node.db.run("INSERT INTO erasures VALUES (?, ?, ?, ?, ?, ?)", *row)
        if not isinstance(held.event, Stub):
            stubs.replace(node, held.pos, self.stub)
            projections.forget_text(node, msgspec.structs.replace(held, event=stub))


def _is_allowed(node: Node, erasure: LogEntry, stub: Stub) -> bool:
    return (
        stub.eraser == erasure.event.author
        and node.accepts_stub(erasure.team, stub)
        and (stub.eraser == stub.author or acts_as_admin(node, erasure, stub.appointment))
    )


def _fits(stub: Stub, held: LogEntry) -> bool:
    """Whether the stub differs from the event in nothing but its text."""
    header = [name for name in Event.__struct_fields__ if name != "payload"]
    return (
        stub.id == held.id
        and all(getattr(stub, name) == getattr(held.event, name) for name in header)
        and projections.without_text(stub) == projections.without_text(held.event)
    )

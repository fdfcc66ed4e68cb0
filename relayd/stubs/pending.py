"""This module repeats the erasures that a restored node made of events newer than its backup.

Such an erasure may have reached no other node, and it cannot be recorded before its event is back.
"""

import msgspec

from relayd.store.node import Node
from relayd.stubs.events import EventErased
from relayd_sync.storage import events
from relayd_sync.storage.database import Database

_SETTING = "pending_erasures"

TeamStub = tuple[bytes, bytes]  # a team, and a signed stub


def pending_stubs(db: Database) -> list[TeamStub]:
    """It takes a bare database, since a store that is being replaced may not open as a node."""
    packed = db.value("SELECT value FROM settings WHERE name = ?", _SETTING)
    return msgspec.json.decode(packed, type=list[TeamStub]) if packed else []


def erase_on_arrival(node: Node, stubs: list[TeamStub]) -> None:
    node.set_setting(_SETTING, list(dict.fromkeys([*pending_stubs(node.db), *stubs])))


def erase_arrivals(node: Node, team: bytes) -> None:
    pending, left = pending_stubs(node.db), []
    for owner, raw in pending:
        stub = events.decode(raw)
        assert isinstance(stub, events.Stub)
        if owner != team or (held := node.entry(team, stub.id)) is None:
            left.append((owner, raw))
        elif not isinstance(held.event, events.Stub):
            node.record(team, EventErased(stub.id, raw))
    if left != pending:
        node.set_setting(_SETTING, left)

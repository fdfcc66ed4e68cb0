"""This module makes stubs, finds them in the log, and puts one in the place of its event."""

import msgspec

from relayd_sync.storage import events
from relayd_sync.storage.events import Stub
from relayd_sync.storage.log import IS_STUB, Log, LogEntry


def sign_stub(log: Log, entry: LogEntry, payload: bytes, appointment: bytes | None) -> bytes:
    """Vouch that `payload` is what remains of this event without its text."""
    fields = msgspec.structs.asdict(msgspec.structs.replace(entry.event, payload=payload))
    fields.update(id=entry.id, eraser=log.key.public, appointment=appointment)
    return log.key.sign(msgspec.msgpack.encode(Stub(**fields)))


def replace(log: Log, pos: int, raw: bytes) -> None:
    assert events.is_stub(raw)
    log.db.run("UPDATE events SET raw = ? WHERE pos = ?", raw, pos)


def last_stubs(log: Log, team: bytes) -> dict[int, int]:
    """For each branch that has a stub, the sequence number of its last."""
    last = "SELECT max(seq) FROM events INDEXED BY events_erased WHERE branch = number"
    query = f"SELECT number, ({last} AND {IS_STUB}) AS last FROM branches WHERE team = ? AND last"
    return dict(log.db.rows(query, team))

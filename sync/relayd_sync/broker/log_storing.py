"""This module checks and stores the batches that come from the broker, as a link's would be."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec

from relayd_sync.broker.coverage import Span
from relayd_sync.broker.log_messages import claimed_id
from relayd_sync.replication.ingest import OrphanBuffer, ingest
from relayd_sync.storage import events
from relayd_sync.storage.events import ProtocolViolation, SignedEvent
from relayd_sync.storage.log import IS_STUB, Log


class ReceivedBatch(msgspec.Struct):
    """This is one batch on its way into the log, and then what became of it."""

    seq: int
    sender: bytes
    raws: list[bytes]
    in_turn: bool
    checked: list[SignedEvent] = []
    named: list[tuple[bytes, bool]] = []  # each good event's id, and whether it came as a stub
    spans: list[Span] = []  # those that are held afterwards
    authors: set[bytes] = set()
    erased: list[bytes] = []  # those that came with a text which has been erased here
    missing_parent: bytes | None = None
    stored: int = 0
    costs: dict[bytes, float] = {}


def check_batches(team: bytes, batches: Sequence[ReceivedBatch], log: Log | None = None) -> None:
    """With a log, an event that is already held costs no signature check."""
    for batch in batches:
        for raw in batch.raws:
            # No node is blamed for a bad event, which is only left out.
            with suppress(ProtocolViolation, ValueError, RecursionError):
                event_id = claimed_id(raw) if log else b""
                if not (log and log.place(team, event_id)):
                    batch.checked.append(events.check(team, raw))
                    event_id = batch.checked[-1].id
                batch.named.append((event_id, events.is_stub(raw)))


def store_batches(log: Log, team: bytes, batches: Sequence[ReceivedBatch]) -> None:
    for batch in batches:
        outcome = ingest(log, team, batch.checked, OrphanBuffer())
        batch.stored, batch.costs = outcome.stored, outcome.costs
        _locate(log, team, batch)
        if outcome.orphan:
            parents = (parent for each in batch.checked for parent in each.event.parents)
            batch.missing_parent = next((p for p in parents if not log.place(team, p)), None)


def _locate(log: Log, team: bytes, batch: ReceivedBatch) -> None:
    branches, query = log.branches(team), f"SELECT branch, seq, {IS_STUB} FROM events WHERE id = ?"
    for event_id, came_as_stub in batch.named:
        row = log.db.row(query, event_id)
        if row and row[0] in branches:
            branch, seq, is_stub = row
            batch.spans.append((branch, seq, seq))
            batch.authors.add(events.author_of(branches[branch].stream))
            if is_stub and not came_as_stub:
                batch.erased.append(event_id)

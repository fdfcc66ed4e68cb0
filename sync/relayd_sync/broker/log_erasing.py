"""This module deletes the broker's sealed copies of erased events."""

from contextlib import suppress

from relayd_sync.broker import sealing
from relayd_sync.broker.coverage import Span
from relayd_sync.broker.errors import BrokerFull
from relayd_sync.broker.log_messages import Deletion, Ending, LogBatch, claimed_id
from relayd_sync.broker.log_stream import LogStream
from relayd_sync.broker.stream_info import StoredMessage
from relayd_sync.storage import events
from relayd_sync.storage.events import Stub
from relayd_sync.storage.log import IS_STUB, Log

_DELETED_AT_ONCE = 1000


async def unswept(stream: LogStream, erasers: dict[bytes, bytes]) -> set[bytes]:
    """The erased events that this node is to sweep: its own erasures, and a gateway's.

    `erasers` keeps who erased each event, so that a stub is decoded only once.
    """
    progress = stream.progress

    def find(log: Log) -> set[bytes]:
        found = set()
        with log.db.snapshot():
            for event_id in log.db.column(
                "SELECT id FROM events INDEXED BY events_erased"
                f" CROSS JOIN branches ON number = branch WHERE {IS_STUB} AND team = ?",
                stream.team,
            ):
                if event_id in progress.swept:
                    continue
                entry = None if event_id in erasers else log.entry(stream.team, event_id)
                if entry and isinstance(entry.event, Stub):
                    erasers[event_id] = entry.event.eraser
                eraser = erasers.get(event_id, b"")
                if stream.me in (eraser, progress.gateways.get(eraser)):
                    found.add(event_id)
        return found

    return await stream.store.read(find)


async def sweep(stream: LogStream, erased: set[bytes]) -> None:
    """Read the whole stream, and delete each message that has, or may have, one of these texts.

    The events of such a message are owed to the broker again, the erased ones as stubs.
    """
    progress = stream.progress
    async with stream.lock:
        end = max(progress.read_seq, stream.last_sent_seq)
        # They are marked first, since the reader unmarks any whose text comes after `end`.
        progress.swept |= erased
    try:
        await _delete(stream, await _find_copies(stream, erased, end))
    except BaseException:
        progress.swept -= erased
        raise


async def _find_copies(stream: LogStream, erased: set[bytes], end: int) -> dict[int, list[bytes]]:
    doomed: dict[int, list[bytes]] = {}
    async with stream.connection.read(stream.name, stream.subject) as deliveries:
        async for delivery in deliveries:
            for message in delivery.messages:
                if message.seq <= end and (ids := await _exposed(stream, message, erased)):
                    doomed[message.seq] = ids
            if not delivery.pending or (delivery.messages and delivery.messages[-1].seq >= end):
                break
    return doomed


async def _delete(stream: LogStream, doomed: dict[int, list[bytes]]) -> None:
    progress, connection, seqs = stream.progress, stream.connection, list(doomed)
    for start in range(0, len(seqs), _DELETED_AT_ONCE):
        some = seqs[start : start + _DELETED_AT_ONCE]
        async with stream.lock:
            with suppress(BrokerFull):  # Deleting the text matters more than saying so.
                await stream.publish(Deletion(some))
            spans = await _spans_of(stream, [each for seq in some for each in doomed[seq]])
            progress.coverage.remove(spans)
        for seq in some:
            await connection.delete(stream.name, seq)
            if await connection.message(stream.name, seq):
                stream.session.report_lie("keeps a sealed copy of an erased text")


async def _exposed(stream: LogStream, message: StoredMessage, erased: set[bytes]) -> list[bytes]:
    """The ids of the message's events if it must be deleted, and otherwise none."""
    try:
        part = await stream.open_part(message)
    except sealing.Unreadable:  # Some other node may have its key.
        return list(erased)
    if part and part.event:
        return [part.event] if part.event in erased else []
    if not isinstance(part, Ending) or part.pieces:
        return []
    envelope = await stream.open_envelope(part)
    batch = envelope and envelope.content()
    ids, has_text = [], False
    for raw in batch.events if isinstance(batch, LogBatch) else ():
        with suppress(ValueError, RecursionError):
            ids.append(claimed_id(raw))
            has_text |= ids[-1] in erased and not events.is_stub(raw)
    return ids if has_text else []


async def _spans_of(stream: LogStream, ids: list[bytes]) -> list[Span]:
    def find(log: Log) -> list[Span]:
        places = filter(None, (log.place(stream.team, each) for each in ids))
        return [(place.branch, place.seq, place.seq) for place in places]

    return await stream.store.read(find)

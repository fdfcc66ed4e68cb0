"""This module takes in a team's log stream, and believes only what members have signed."""

import asyncio
import itertools
import time
from collections.abc import Sequence

from relayd_sync.broker import sealing
from relayd_sync.broker.coverage import spans_beyond, spans_within
from relayd_sync.broker.log_messages import (
    Checkpoint,
    Deletion,
    Ending,
    Envelope,
    LogBatch,
    RepairRequest,
    Statement,
    Turn,
)
from relayd_sync.broker.log_progress import Postponed, last_event
from relayd_sync.broker.log_storing import ReceivedBatch, check_batches, store_batches
from relayd_sync.broker.log_stream import LogStream
from relayd_sync.broker.stream_info import StoredMessage
from relayd_sync.replication.queries import missing_tips
from relayd_sync.storage.clock import Clock
from relayd_sync.storage.log import Log
from relayd_sync.storage.roster_state import RosterState
from relayd_sync.util.ratelimit import TokenBuckets

_TURN_S = 10.0  # A node that has the turn and publishes nothing for this long has lost it.
_MAX_POSTPONED = 10_000
_MAX_GAPS = 1000
_MAX_WANTED = 100_000
_COMMIT_EVENTS = 1000
_COMMIT_BYTES = 1024 * 1024
_MAX_INLINE_CHECKS = 4
_FETCHED_AT_ONCE = 16
_ENDING_BYTES = 16
_STRANGERS = b""  # Senders that the log does not name yet share one rate limit.


class LogReader:
    """The reader stores events, and notes what the broker has carried, lost and made up."""

    def __init__(self, stream: LogStream, roster: RosterState) -> None:
        self.roster = roster
        self._stream, self._progress = stream, stream.progress
        self._rates = stream.session.engine.guard.rates
        self._requests = TokenBuckets(20, 30.0)
        self._turn: tuple[bytes, float] | None = None
        self._batches: list[ReceivedBatch] = []
        self._events = self._bytes = 0
        self._keys_seen = -1

    @property
    def turn_holder(self) -> bytes | None:
        return self._turn[0] if self._turn and time.monotonic() < self._turn[1] else None

    async def follow(self) -> None:
        stream = self._stream
        start = self._progress.read_seq + 1
        async with stream.connection.read(stream.name, stream.subject, start) as deliveries:
            async for delivery in deliveries:
                async with stream.lock:
                    await self.read_roster()
                    await self._take_in_order(delivery.messages)
                stream.advanced.notify()

    async def read_roster(self) -> None:
        """Commands and links change it too. The caller holds the lock, so it never goes back."""
        team, before = self._stream.team, self.roster
        self.roster = await self._stream.store.read(lambda log: log.roster_state(team, before))

    def skip_to(self, seq: int) -> None:
        """The broker has numbered messages up to this one, and does not have them."""
        if seq > self._progress.read_seq:
            self._note_gap(self._progress.read_seq + 1, seq)
            self._progress.read_seq, self._progress.read_ending = seq, b""

    def forget_expired(self, first_seq: int) -> None:
        """A message that waits for a parent which never comes must not wait for ever."""
        for seq in [seq for seq in self._progress.postponed if seq < first_seq]:
            del self._progress.postponed[seq]
            self._lose(seq)

    async def retry_postponed(self) -> None:
        stream, postponed = self._stream, self._progress.postponed
        while postponed and (ready := await self._ready_again()):
            for start in range(0, len(ready), _FETCHED_AT_ONCE):
                seqs = ready[start : start + _FETCHED_AT_ONCE]
                found = await asyncio.gather(
                    *(stream.connection.message(stream.name, seq) for seq in seqs)
                )
                async with stream.lock:
                    for seq, message in zip(seqs, found, strict=True):
                        postponed.pop(seq, None)
                        if message:
                            await self._take(StoredMessage(seq, "", message.data), is_late=True)
                        else:
                            self._lose(seq)
                    await self._commit()

    async def _ready_again(self) -> list[int]:
        """One that waits behind a message which is ready is likely to be ready after it."""
        waiting, team = sorted(self._progress.postponed.items()), self._stream.team
        has_new_key = self._keys_seen != self._stream.keys.changed.count
        self._keys_seen = self._stream.keys.changed.count
        parents = {why.parent for _, why in waiting if why.parent}
        held = await self._stream.store.read(lambda log: {p for p in parents if log.place(team, p)})

        def is_ready(why: Postponed) -> bool:
            if why.limited is not None:
                return not self._rates.wait_s(why.limited, "events")
            return has_new_key if why.lacks_key else why.parent in held

        return [seq for seq, _ in itertools.dropwhile(lambda each: not is_ready(each[1]), waiting)]

    async def _take_in_order(self, messages: Sequence[StoredMessage]) -> None:
        progress = self._progress
        seq, ending = progress.read_seq, progress.read_ending
        for message in messages:
            if message.seq <= seq:
                continue
            if message.seq > seq + 1:
                self._note_gap(seq + 1, message.seq - 1)
            seq, ending = message.seq, message.data[-_ENDING_BYTES:]
            await self._take(message)
        await self._commit()
        progress.read_seq, progress.read_ending = seq, ending

    async def _take(self, message: StoredMessage, *, is_late: bool = False) -> None:
        stream, seq = self._stream, message.seq
        if sent := stream.sent.pop(seq, None):
            if sent.sealed == message.data:
                if sent.envelope:
                    self._is_in_order(seq, sent.envelope)
                    self._progress.coverage.add(sent.spans)
                    self._note_activity(stream.me, sent.statement)
                    if isinstance(sent.statement, Deletion):
                        self._excuse(sent.statement.seqs)
                return
            self._progress.coverage.remove(sent.spans)
            stream.session.report_lie("has altered a message")
        envelope = await self._open(message)
        statement = envelope.content() if envelope else None
        if envelope is None or statement is None:
            return
        if not isinstance(statement, LogBatch):
            await self._commit()  # It may follow its sender's admission, or removal.
        sender = envelope.sender
        if sender in self.roster.outsiders:
            return
        is_member = sender in self.roster.members
        if not is_member and not isinstance(statement, LogBatch):
            return
        is_new = is_member and not is_late and self._is_in_order(seq, envelope)
        if is_new:
            self._note_activity(sender, statement)
        if isinstance(statement, LogBatch):
            await self._queue(ReceivedBatch(seq, sender, statement.events, statement.in_turn))
        elif is_new:
            await self._obey(seq, envelope, statement)

    async def _open(self, message: StoredMessage) -> Envelope | None:
        try:
            part = await self._stream.open_part(message)
            if not isinstance(part, Ending):
                return None
            if envelope := await self._stream.open_envelope(part):
                return envelope
        except sealing.UnknownKey:
            self._postpone(message.seq, Postponed())
            return None
        except sealing.Altered:
            self._stream.session.report_lie("has altered a message")
        self._lose(message.seq)
        return None

    def _is_in_order(self, seq: int, envelope: Envelope) -> bool:
        if envelope.read_to >= seq:  # It was meant for a stream that has been wiped since.
            return False
        stamp = envelope.read_to, envelope.count, seq
        latest = self._progress.latest.get(envelope.sender, (-1, 0, 0))
        if seq > latest[2] and stamp[:2] <= latest[:2]:
            self._stream.session.report_lie("has replayed or reordered messages")
            return False
        self._progress.latest[envelope.sender] = max(stamp, latest)
        return True

    def _note_activity(self, sender: bytes, statement: Statement) -> None:
        holder, renewed = self.turn_holder, (sender, time.monotonic() + _TURN_S)
        match statement:
            case Turn() if holder in (None, sender):
                self._turn = None if statement.is_over else renewed
            case LogBatch():
                self._progress.owes_checkpoint = sender == self._stream.me
                if statement.in_turn and holder in (None, sender):
                    self._turn = renewed
            case Checkpoint():
                self._progress.owes_checkpoint = False

    async def _obey(self, seq: int, envelope: Envelope, statement: Statement) -> None:
        progress, team, read = self._progress, self._stream.team, self._stream.store.read
        match statement:
            case RepairRequest(clock) if self._requests.take(envelope.sender):
                progress.coverage.remove(await read(lambda log: spans_beyond(log, team, clock)))
                progress.request_seq = seq
                await self._want(seq, clock)
            case Checkpoint(clock):
                if envelope.read_to >= progress.request_seq:  # Its sender knew of every request.
                    progress.coverage.add(await read(lambda log: spans_within(log, team, clock)))
                await self._want(seq, clock)
            case Deletion(seqs):
                self._excuse(seqs)

    async def _want(self, seq: int, clock: Clock) -> None:
        wanted, team = self._progress.wanted, self._stream.team
        for tip in await self._stream.store.read(lambda log: missing_tips(log, team, clock.tips)):
            is_known = tip.stream in wanted and wanted[tip.stream][0] == tip
            if not is_known and len(wanted) < _MAX_WANTED:
                wanted[tip.stream] = tip, seq

    def _excuse(self, deleted: Sequence[int]) -> None:
        gaps = self._progress.gaps
        for seq in sorted(deleted):
            first = next((first for first, last in gaps.items() if first <= seq <= last), None)
            if first is not None:
                runs = (first, seq - 1), (seq + 1, gaps.pop(first))
                gaps.update(run for run in runs if run[0] <= run[1])
        if self._progress.published and self._progress.published[0] in deleted:
            self._progress.published = None

    async def _queue(self, batch: ReceivedBatch) -> None:
        payer = self._payer(batch.sender)
        if self._rates.wait_s(payer, "events"):
            self._postpone(batch.seq, Postponed(limited=payer))
            return
        self._batches.append(batch)
        self._events += len(batch.raws)
        self._bytes += sum(map(len, batch.raws))
        if self._events >= _COMMIT_EVENTS or self._bytes >= _COMMIT_BYTES:
            await self._commit()

    async def _commit(self) -> None:
        batches, count = self._batches, self._events
        if not batches:
            return
        self._batches, self._events, self._bytes = [], 0, 0
        store, team, before = self._stream.store, self._stream.team, self.roster
        if count <= _MAX_INLINE_CHECKS:
            check_batches(team, batches)
        else:
            await store.read(lambda log: check_batches(team, batches, log))

        def commit(log: Log) -> tuple[tuple[int, bytes], RosterState]:
            store_batches(log, team, batches)
            return last_event(log), log.roster_state(team, before)

        self._progress.anchor, self.roster = await store.write(commit)
        for batch in batches:
            self._note_stored(batch)

    def _note_stored(self, batch: ReceivedBatch) -> None:
        progress, counts = self._progress, self._stream.session.engine.counts
        counts.received += len(batch.raws)
        counts.stored += batch.stored
        progress.coverage.add(batch.spans)
        progress.swept.difference_update(batch.erased)
        if batch.missing_parent:
            self._postpone(batch.seq, Postponed(parent=batch.missing_parent))
        payer = self._payer(batch.sender)
        if payer == _STRANGERS:
            cost = sum(batch.costs.values())
        else:
            cost = batch.costs.get(payer, 0)
            progress.gateways |= {a: payer for a in batch.authors if batch.in_turn or a == payer}
        if cost:
            self._rates.charge(payer, "events", cost)

    def _payer(self, sender: bytes) -> bytes:
        return sender if sender in self.roster.members else _STRANGERS

    def _postpone(self, seq: int, why: Postponed) -> None:
        if len(self._progress.postponed) < _MAX_POSTPONED:
            self._progress.postponed[seq] = why
        else:
            self._lose(seq)

    def _note_gap(self, first: int, last: int) -> None:
        if len(self._progress.gaps) < _MAX_GAPS:
            self._progress.gaps[first] = last
        for seq in [seq for seq in self._stream.sent if first <= seq <= last]:
            self._progress.coverage.remove(self._stream.sent.pop(seq).spans)
        self._lose(last)

    def _lose(self, seq: int) -> None:
        self._progress.lost_seq = max(self._progress.lost_seq, seq)

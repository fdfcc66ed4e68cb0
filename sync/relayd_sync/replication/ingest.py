"""This module stores what peers send: each event once, and only after its parents."""

from collections import deque
from collections.abc import Iterable, Sequence

import msgspec

from relayd_sync.replication.peer_limits import EVENT_UNIT_BYTES
from relayd_sync.storage.branches import StreamPosition
from relayd_sync.storage.clock import Tip
from relayd_sync.storage.events import MAX_CLAIMED_TIME, Event, ProtocolViolation, SignedEvent, Stub
from relayd_sync.storage.log import Log

MAX_ORPHAN_EVENTS = 2048
MAX_ORPHAN_BYTES = 4 * 1024 * 1024
# Ids are random, so each may touch a page of its own in their index. Many outgrow SQLite's 2 MB.
_MANY_IDS = 500
_CATCH_UP_CACHE_KIB = 8000


class OrphanBuffer:
    """This holds events that arrived before a parent. Dropping one only costs a fetch."""

    def __init__(self) -> None:
        self._by_parent: dict[bytes, list[SignedEvent]] = {}
        self._events = 0
        self._bytes = 0

    def hold(self, parent: bytes, signed: SignedEvent) -> None:
        self._by_parent.setdefault(parent, []).append(signed)
        self._events += 1
        self._bytes += len(signed.raw)
        while self._events > MAX_ORPHAN_EVENTS or self._bytes > MAX_ORPHAN_BYTES:
            self.release(next(iter(self._by_parent)))

    def release(self, parent: bytes) -> list[SignedEvent]:
        released = self._by_parent.pop(parent, [])
        self._events -= len(released)
        self._bytes -= sum(len(signed.raw) for signed in released)
        return released


class IngestResult(msgspec.Struct):
    """This says what became of one batch of events."""

    stored: int = 0
    orphan: Tip | None = None  # the last event that lacked a parent or a known author
    refused: str | None = None
    costs: dict[bytes, float] = {}  # by author, what the new events count for in its rate limit


def ingest(
    log: Log, team: bytes, batch: Sequence[SignedEvent], orphans: OrphanBuffer
) -> IngestResult:
    ingester = _Ingester(log, team, orphans)
    with log.transaction():
        is_first_sync = not log.may_write(team, log.key.public)
        ingester.look_up(each for signed in batch for each in (signed.id, *signed.event.parents))
        with log.db.batch():
            for signed in batch:
                ingester.add(signed)
        if ingester.outcome.stored:
            log.after_ingest(team)
    if is_first_sync:  # all that came before this node's admission is free
        ingester.outcome.costs.clear()
    return ingester.outcome


def check_chain(log: Log, team: bytes, event: Event, parents: Sequence[StreamPosition]) -> None:
    """The tests that need an event's parents, given in the order of `event.parents`."""
    if event.prev is not None:
        prev = parents[0]
        if log.branch(prev.branch).stream != event.stream or prev.seq + 1 != event.seq:
            raise ProtocolViolation("sent an event with a gap in its stream")
    latest = max((parent.hlc for parent in parents), default=0)
    if not latest < event.hlc <= max(MAX_CLAIMED_TIME, latest + 1):
        raise ProtocolViolation("sent an event with an impossible time")


class _Ingester:
    def __init__(self, log: Log, team: bytes, orphans: OrphanBuffer) -> None:
        self.log = log
        self.team = team
        self.orphans = orphans
        self.outcome = IngestResult()
        self._placed: dict[bytes, StreamPosition | None] = {}

    def look_up(self, event_ids: Iterable[bytes]) -> None:
        """Learn which of these are held, all at once."""
        if unknown := {each for each in event_ids if each not in self._placed}:
            if len(unknown) >= _MANY_IDS:
                self.log.db.resize_cache(_CATCH_UP_CACHE_KIB)
            self._placed |= dict.fromkeys(unknown) | self.log.places(self.team, unknown)

    def add(self, signed: SignedEvent) -> None:
        try:
            if not self._store(signed):
                self.outcome.orphan = Tip(signed.event.stream, signed.event.seq, signed.id)
                return
        except ProtocolViolation as fault:
            self.outcome.refused = str(fault)
            return
        released = deque(self.orphans.release(signed.id))
        while released:
            child = released.popleft()
            self.look_up((child.id, *child.event.parents))
            try:
                if child.team == self.team and self._store(child):
                    released.extend(self.orphans.release(child.id))
            except ProtocolViolation:
                continue  # it came over another link, whose fetch will name the sender

    def _store(self, signed: SignedEvent) -> bool:
        """Return whether the event is held afterwards."""
        log, event = self.log, signed.event
        if self._placed[signed.id]:
            return True
        parents = []
        for parent in event.parents:
            place = self._placed[parent]
            if place is None:
                self.orphans.hold(parent, signed)
                return False
            parents.append(place)
        if event.team is not None and not log.may_write(self.team, event.author):
            return False
        check_chain(log, self.team, event, parents)
        if isinstance(event, Stub) and (
            not log.accepts_stub(self.team, event)
            or log.db.row("SELECT 1 FROM events WHERE id = ?", event.id)  # in another team
        ):
            raise ProtocolViolation("sent a stub that its eraser had no right to make")
        entry = log.store(signed, parents[0].branch if event.prev else None)
        self._placed[signed.id] = StreamPosition(entry.branch, event.seq, event.hlc)
        if event.author == log.key.public:
            log.record_duplicate_writer(entry)
        self.outcome.stored += 1
        cost = log.weight(event) + len(signed.raw) // EVENT_UNIT_BYTES
        self.outcome.costs[event.author] = self.outcome.costs.get(event.author, 0) + cost
        return True

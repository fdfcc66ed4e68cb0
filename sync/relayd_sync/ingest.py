"""Storing what peers send: each event once, and only after its parents."""

from collections import deque
from collections.abc import Sequence

import msgspec

from relayd_sync.branches import Place
from relayd_sync.clock import Tip
from relayd_sync.events import MAX_CLAIMED_TIME, Event, Misbehaviour, Signed
from relayd_sync.log import Log

MAX_WAITING_EVENTS = 2048
MAX_WAITING_BYTES = 4 * 1024 * 1024


class WaitingRoom:
    """Events that overtook a parent on another link. Dropping one only costs a fetch."""

    def __init__(self) -> None:
        self._by_parent: dict[bytes, list[Signed]] = {}
        self._events = 0
        self._bytes = 0

    def hold(self, parent: bytes, signed: Signed) -> None:
        self._by_parent.setdefault(parent, []).append(signed)
        self._events += 1
        self._bytes += len(signed.raw)
        while self._events > MAX_WAITING_EVENTS or self._bytes > MAX_WAITING_BYTES:
            self.release(next(iter(self._by_parent)))

    def release(self, parent: bytes) -> list[Signed]:
        released = self._by_parent.pop(parent, [])
        self._events -= len(released)
        self._bytes -= sum(len(signed.raw) for signed in released)
        return released


class Outcome(msgspec.Struct):
    stored: int = 0
    unplaced: Tip | None = None  # the last event that lacked a parent or a known author
    refused: str | None = None


def ingest(log: Log, team: bytes, batch: Sequence[Signed], waiting: WaitingRoom) -> Outcome:
    intake = _Intake(log, team, waiting)
    with log.transaction():
        for signed in batch:
            intake.take(signed)
        if intake.outcome.stored:
            log.settle(team)
    return intake.outcome


def check_chain(log: Log, team: bytes, event: Event, parents: Sequence[Place]) -> None:
    """The tests that need an event's parents, given in the order of `event.parents`."""
    if event.prev is not None:
        prev = parents[0]
        if log.branches(team)[prev.branch].stream != event.stream or prev.seq + 1 != event.seq:
            raise Misbehaviour("sent an event with a gap in its stream")
    latest = max((parent.hlc for parent in parents), default=0)
    if not latest < event.hlc <= max(MAX_CLAIMED_TIME, latest + 1):
        raise Misbehaviour("sent an event with an impossible time")


class _Intake:
    def __init__(self, log: Log, team: bytes, waiting: WaitingRoom) -> None:
        self.log = log
        self.team = team
        self.waiting = waiting
        self.outcome = Outcome()
        self._placed: dict[bytes, Place] = {}

    def take(self, signed: Signed) -> None:
        try:
            if not self._store(signed):
                self.outcome.unplaced = Tip(signed.event.stream, signed.event.seq, signed.id)
                return
        except Misbehaviour as fault:
            self.outcome.refused = str(fault)
            return
        released = deque(self.waiting.release(signed.id))
        while released:
            child = released.popleft()
            try:
                if child.team == self.team and self._store(child):
                    released.extend(self.waiting.release(child.id))
            except Misbehaviour:
                continue  # it came over another link, whose fetch will name the sender

    def _store(self, signed: Signed) -> bool:
        """Return whether the event is held afterwards."""
        log, event = self.log, signed.event
        if log.place(self.team, signed.id):
            return True
        parents = []
        for parent in event.parents:
            place = self._placed.get(parent) or log.place(self.team, parent)
            if place is None:
                self.waiting.hold(parent, signed)
                return False
            parents.append(place)
        if event.team is not None and not log.may_write(self.team, event.author):
            return False
        check_chain(log, self.team, event, parents)
        entry = log.store(signed, parents[0].branch if event.prev else None)
        self._placed[signed.id] = Place(entry.branch, event.seq, event.hlc)
        if event.author == log.key.public:
            log.note_twin(entry)
        self.outcome.stored += 1
        return True

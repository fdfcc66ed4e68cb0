"""This module is the receiving side of a link: it follows a peer and fetches what is missing."""

import asyncio
import logging
import time
from contextlib import aclosing

from relayd_auth.errors import RelaydError, Unreachable
from relayd_sync.links.guard import PeerGuard
from relayd_sync.links.link import Link
from relayd_sync.links.reporter import EngineReporter
from relayd_sync.links.signal_router import SignalRouter
from relayd_sync.links.state import EngineState
from relayd_sync.links.verification import verify, verify_ahead
from relayd_sync.replication import protocol, queries
from relayd_sync.replication.core import Fetch
from relayd_sync.replication.frames import (
    CAPABILITY,
    Announce,
    Changes,
    EventBatch,
    Frame,
    Hello,
    SignalFrame,
    Unshared,
)
from relayd_sync.replication.ingest import IngestResult, OrphanBuffer, ingest
from relayd_sync.replication.peer_limits import SIGNAL_UNIT_BYTES
from relayd_sync.storage.database import explain
from relayd_sync.storage.events import ProtocolViolation, SignedEvent

logger = logging.getLogger("relayd")

_RETRY_S = 2.0


class _NotStored(Exception):
    """This node could not store a batch, which is no fault of the link."""


class Follower:
    """The follower verifies and stores what peers send, on every link."""

    def __init__(
        self, state: EngineState, reporter: EngineReporter, guard: PeerGuard, signals: SignalRouter
    ) -> None:
        self._state = state
        self._reporter = reporter
        self._guard = guard
        self._signals = signals
        self._orphans = OrphanBuffer()

    async def follow(self, link: Link) -> None:
        try:
            async with aclosing(link.client.frames(protocol.FOLLOW)) as frames:
                async for frame in frames:
                    await self._on_frame(link, frame)
            link.end(Unreachable("The peer ended the link."))
        except ProtocolViolation as fault:
            self._guard.drop_for_violation(link, fault)
        except RelaydError as error:
            link.end(error)
        finally:
            link.end(Unreachable("Following the peer failed; see daemon.log."))

    async def _on_frame(self, link: Link, frame: Frame) -> None:
        match frame:
            case Hello() if link.version is not None:
                raise ProtocolViolation("greeted twice")
            case Hello():
                link.version, link.capability = frame.version, frame.capability
                self._state.core.on_frame(link.number, frame)
                link.on_hello()
                self._state.schedule_step()
            case Announce() | Changes():
                if self._state.core.on_frame(link.number, frame):
                    self._state.step_requested.notify()
                self._state.clocks_changed.notify()
            case Unshared():
                self._state.core.on_frame(link.number, frame)
                self._state.schedule_step()
            case SignalFrame():
                if not self._signals.receive(link.peer, frame):
                    cost = 1 + len(frame.signal) // SIGNAL_UNIT_BYTES
                    if wait_s := self._guard.rates.charge(link.peer, "signals", cost):
                        await asyncio.sleep(wait_s)
            case EventBatch() if self._state.core.shares(link.peer, frame.team):
                self._state.core.on_push_received(link.number, frame.team, queries.tips_of(frame))
                self._state.clocks_changed.notify()
                if self._guard.rates.wait_s(link.peer, "events"):
                    return  # It is fetched later; a stalled link would look like our fault.
                try:
                    outcome = await self._store(link, frame.team, await verify(frame))
                except _NotStored:
                    return  # the peer's next clock brings it back
                if outcome.orphan:
                    self._state.core.on_orphan_pushed(
                        link.number, frame.team, outcome.orphan, time.monotonic()
                    )
            case EventBatch():
                # No honest node pushes unasked, but it may not know yet of a removal.
                self._reporter.record_fault(
                    link.peer, "sent events of a team that it does not share with us"
                )

    async def fetch(self, link: Link, action: Fetch) -> None:
        retry_at = time.monotonic() + _RETRY_S
        try:
            if not self._guard.rates.wait_s(link.peer, "events"):
                await self._fetch(link, action)
            retry_at = time.monotonic() + self._guard.rates.wait_s(link.peer, "events")
        except ProtocolViolation as fault:
            self._guard.drop_for_violation(link, fault)
        except (_NotStored, RelaydError):
            retry_at = time.monotonic() + _RETRY_S
        finally:
            self._state.core.fetched(action, retry_at)
            self._state.schedule_step()

    async def _fetch(self, link: Link, action: Fetch) -> None:
        team, read = action.team, self._state.store.read
        have = await read(lambda log: queries.sample_held_ids(log, team, action.tips))
        request = protocol.FetchRequest(team, [tip.id for tip in action.tips], have, CAPABILITY)
        frames = link.client.frames(protocol.FETCH, request)
        async with aclosing(verify_ahead(team, frames)) as batches:
            async for batch in batches:
                if self._guard.rates.wait_s(link.peer, "events"):
                    return
                if (await self._store(link, team, batch)).orphan:
                    raise ProtocolViolation(
                        "left a gap in what it sent, or sent a stranger's event"
                    )
        if await read(lambda log: queries.missing_tips(log, team, action.tips)):
            raise ProtocolViolation("announced events that it did not send")

    async def _store(self, link: Link, team: bytes, batch: list[SignedEvent]) -> IngestResult:
        self._state.counts.received += len(batch)
        try:
            outcome = await self._state.store.write(
                lambda log: ingest(log, team, batch, self._orphans)
            )
        except Exception as error:
            explained = explain(error)
            if team not in self._reporter.store_errors:
                logger.error("cannot store events: %s", error, exc_info=explained is None)
            self._reporter.store_errors[team] = explained.cause if explained else repr(error)
            raise _NotStored from error
        self._reporter.store_errors.pop(team, None)
        self._state.counts.stored += outcome.stored
        if cost := outcome.costs.get(link.peer):
            self._guard.rates.charge(link.peer, "events", cost)
        if outcome.refused:
            raise ProtocolViolation(outcome.refused)
        return outcome

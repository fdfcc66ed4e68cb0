"""The receiving half of a link: following a peer, and fetching what it has announced."""

import asyncio
import logging
import time
from contextlib import aclosing
from typing import TYPE_CHECKING

from relayd_auth.errors import RelaydError, Unreachable
from relayd_sync import events, outgoing, protocol
from relayd_sync.core import Fetch
from relayd_sync.database import explain
from relayd_sync.events import Misbehaviour, Signed
from relayd_sync.frames import Announce, Batch, Frame, Hello, Relayed, Unshared
from relayd_sync.ingest import Outcome, ingest
from relayd_sync.link import Link

if TYPE_CHECKING:
    from relayd_sync.engine import Engine

logger = logging.getLogger("relayd")

_CHECKED_IN_PLACE = 4  # so few signatures cost less than a hop to another thread
_RETRY_S = 2.0


class _NotStored(Exception):
    """This node could not store a batch, which is no fault of the link."""


async def follow(engine: "Engine", link: Link) -> None:
    try:
        async with aclosing(link.client.frames(protocol.FOLLOW)) as frames:
            async for frame in frames:
                await _take(engine, link, frame)
        link.end(Unreachable("The peer ended the link."))
    except Misbehaviour as fault:
        engine.punish(link, fault)
    except RelaydError as error:
        link.end(error)
    finally:
        link.end(Unreachable("Following the peer failed; see daemon.log."))


async def _take(engine: "Engine", link: Link, frame: Frame) -> None:
    match frame:
        case Hello() if link.version is not None:
            raise Misbehaviour("greeted twice")
        case Hello():
            link.version = frame.version
            link.on_hello()
            engine.reconsider()
        case Announce() | Unshared():
            engine.core.hear(link.number, frame)
            engine.reconsider()
        case Relayed():
            engine.signals.receive(link, frame)
        case Batch() if engine.core.shares(link.peer, frame.team):
            try:
                outcome = await _store(engine, frame.team, await _check(frame))
            except _NotStored:
                return  # the peer's next clock brings it back
            if outcome.unplaced:
                engine.core.pushed_unplaced(
                    link.number, frame.team, outcome.unplaced, time.monotonic()
                )
        case Batch():
            # No honest node pushes before it is asked, but it may not know yet of a removal.
            engine.reporter.fault(link.peer, "sent events of a team that it does not share with us")


async def fetch(engine: "Engine", link: Link, order: Fetch) -> None:
    retry_at = time.monotonic() + _RETRY_S
    try:
        await _fetch(engine, link, order)
        retry_at = 0.0
    except Misbehaviour as fault:
        engine.punish(link, fault)
    except (_NotStored, RelaydError):
        retry_at = time.monotonic() + _RETRY_S
    finally:
        engine.core.fetched(order, retry_at)
        engine.reconsider()


async def _fetch(engine: "Engine", link: Link, order: Fetch) -> None:
    team, read = order.team, engine.store.read
    have = await read(lambda log: outgoing.landmarks(log, team, order.tips))
    request = protocol.FetchRequest(team, [tip.id for tip in order.tips], have)
    storing: asyncio.Task[Outcome] | None = None

    async def finish_storing() -> None:
        if storing and (await storing).unplaced:
            raise Misbehaviour("left a gap in what it sent, or sent a stranger's event")

    try:
        async with aclosing(link.client.frames(protocol.FETCH, request)) as frames:
            async for frame in frames:
                if not isinstance(frame, Batch) or frame.team != team:
                    raise Misbehaviour("answered a fetch with something else")
                checked = await _check(frame)  # while the batch before it is being stored
                await finish_storing()
                storing = asyncio.create_task(_store(engine, team, checked))
    finally:
        await finish_storing()
    if await read(lambda log: outgoing.lacking(log, team, order.tips)):
        raise Misbehaviour("announced events that it did not send")


async def _check(batch: Batch) -> list[Signed]:
    def check_all() -> list[Signed]:
        return [events.check(batch.team, raw) for raw in batch.events]

    if len(batch.events) <= _CHECKED_IN_PLACE:
        return check_all()
    return await asyncio.to_thread(check_all)


async def _store(engine: "Engine", team: bytes, batch: list[Signed]) -> Outcome:
    engine.counts.received += len(batch)
    try:
        outcome = await engine.store.write(lambda log: ingest(log, team, batch, engine.waiting))
    except Exception as error:
        explained = explain(error)
        if team not in engine.reporter.troubles:
            logger.error("cannot store events: %s", error, exc_info=explained is None)
        engine.reporter.troubles[team] = explained.cause if explained else repr(error)
        raise _NotStored from error
    engine.reporter.troubles.pop(team, None)
    engine.counts.stored += outcome.stored
    if outcome.refused:
        raise Misbehaviour(outcome.refused)
    return outcome

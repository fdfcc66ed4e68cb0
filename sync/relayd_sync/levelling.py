"""Waiting until this node and each reachable neighbour hold the same events."""

import asyncio
import time

import msgspec

from relayd_auth.errors import RelaydError
from relayd_sync import outgoing, protocol
from relayd_sync.engine import Engine
from relayd_sync.events import Misbehaviour
from relayd_sync.link import Link
from relayd_sync.log import Log

_RECHECK_S = 0.1
# What one round brings may be answered with receipts; a third round is for a busy team's sake.
_ROUNDS = 3


async def level(engine: Engine, wait_for_callers_s: float = 0.0) -> None:
    """Dial every saved link now. Nodes that dial us are waited for only as long as is asked."""
    await engine.step()
    await _wait_for_links(engine, wait_for_callers_s)
    for _ in range(_ROUNDS):
        links = [link for link in engine.links.values() if link.is_up]
        if all(await asyncio.gather(*(_level_with(engine, link) for link in links))):
            break
    await engine.step()
    await engine.reporter.publish()


async def _wait_for_links(engine: Engine, wait_for_callers_s: float) -> None:
    give_up = time.monotonic() + wait_for_callers_s
    # An attempt that is already under way may have met the network before it came back.
    fresh = {dialer: dialer.attempts_begun + 1 for dialer in engine.dialers.values()}
    for dialer in fresh:
        if dialer.report.state == "connecting":
            fresh[dialer] = 1
        elif dialer.report.state != "up":
            dialer.hurry()
    while True:
        seen = engine.stepped.count
        dialling = any(
            dialer.report.state != "up" and dialer.attempts_failed < attempt
            for dialer, attempt in fresh.items()
            if not dialer.task.done()
        )
        reports = engine.reporter.current().links
        absent = {r.peer for r in reports if not r.dialled} - {
            r.peer for r in reports if r.state == "up"
        }
        greeting = any(link.followed and link.version is None for link in engine.links.values())
        if not (dialling or greeting or (absent and time.monotonic() < give_up)):
            return
        await engine.stepped.after(seen, _RECHECK_S)


async def _level_with(engine: Engine, link: Link) -> bool:
    """Wait until each holds what the other held at the start; return whether they already did."""
    ours = await engine.store.read(lambda log: _clocks(log, link.peer))
    try:
        first = latest = await _compare(link, ours)
        already = all(ours.teams.get(team) == clock for team, clock in first.teams.items())
        while link.is_up:
            seen = engine.stepped.count
            if latest.holds_all and await engine.store.read(lambda log: _holds(log, first)):
                # Announcements carry the routes, which status is about to be asked for.
                shared = (team for team in first.teams if engine.core.shares(link.peer, team))
                if all(engine.core.heard(link.number, team) for team in shared):
                    break
            await engine.stepped.after(seen, _RECHECK_S)
            latest = await _compare(link, ours)
    except Misbehaviour as fault:
        engine.punish(link, fault)
        return True
    except RelaydError as error:
        link.end(error)
        return True
    return already


async def _compare(link: Link, ours: protocol.Clocks) -> protocol.Comparison:
    answer = await link.client.ask(protocol.COMPARE, ours)
    try:
        return msgspec.msgpack.decode(answer, type=protocol.Comparison)
    except (ValueError, RecursionError) as error:
        raise Misbehaviour(f"sent an answer that cannot be decoded ({error})") from None


def _clocks(log: Log, peer: bytes) -> protocol.Clocks:
    with log.db.snapshot():
        return protocol.Clocks({team: log.clock(team) for team in log.shared_with(peer)})


def _holds(log: Log, theirs: protocol.Comparison) -> bool:
    return not any(outgoing.lacking(log, team, clock.tips) for team, clock in theirs.teams.items())

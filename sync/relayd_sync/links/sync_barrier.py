"""This module waits until this node and each reachable neighbour hold the same events."""

import asyncio
import time

import msgspec

from relayd_auth.errors import RelaydError
from relayd_sync.links.engine import Engine
from relayd_sync.links.link import Link
from relayd_sync.replication import old_peers, protocol, queries
from relayd_sync.storage.clock import Clock
from relayd_sync.storage.events import ProtocolViolation
from relayd_sync.storage.log import Log

_RECHECK_S = 0.1
# What one round brings may be answered with receipts; a third round is for a busy team's sake.
_ROUNDS = 3


async def wait_until_synced(
    engine: Engine, wait_for_callers_s: float = 0.0, wait_for_logins_s: float = 0.0
) -> None:
    """Dial every saved link now. Nodes that dial us and the login limit get the time given."""
    await engine.step()
    await _wait_for_links(engine, wait_for_callers_s, wait_for_logins_s)
    await wait_until_level(engine)


async def wait_until_level(engine: Engine) -> None:
    """Use only the links that are up."""
    for _ in range(_ROUNDS):
        links = [link for link in engine.links.values() if link.is_up]
        if all(await asyncio.gather(*(_sync_with(engine, link) for link in links))):
            break
    await engine.step()
    await engine.reporter.publish()


async def _wait_for_links(
    engine: Engine, wait_for_callers_s: float, wait_for_logins_s: float
) -> None:
    last_login = time.monotonic() + wait_for_logins_s
    give_up = time.monotonic() + wait_for_callers_s
    # An attempt that is already under way may have met the network before it came back.
    fresh = {dialer: dialer.attempts_begun + 1 for dialer in engine.dialers.values()}
    for dialer in fresh:
        if dialer.report.state == "connecting":
            fresh[dialer] = 1
        elif dialer.report.state != "up":
            dialer.retry_now()
    while True:
        seen = engine.stepped.count
        dialling = any(
            dialer.report.state != "up" and dialer.attempts_failed < attempt
            for dialer, attempt in fresh.items()
            if not dialer.task.done() and dialer.held_until < last_login
        )
        reports = engine.reporter.current().links
        absent = {r.peer for r in reports if not r.dialled} - {
            r.peer for r in reports if r.state == "up"
        }
        greeting = any(link.followed and link.version is None for link in engine.links.values())
        if not (dialling or greeting or (absent and time.monotonic() < give_up)):
            return
        await engine.stepped.wait(seen, _RECHECK_S)


async def _sync_with(engine: Engine, link: Link) -> bool:
    """Wait until each holds what the other held at the start; return whether they already did."""
    ours = await engine.store.read_settled(lambda log: _clocks(log, link.peer))
    try:
        first = latest = await _compare(link, ours)
        already = all(ours.teams.get(team) == clock for team, clock in first.teams.items())
        ours = await engine.store.read(lambda log: _within_reach(log, link, ours, first))
        while link.is_up:
            seen = engine.stepped.count
            caught_up = await engine.store.read(lambda log: _holds(log, first))
            if caught_up and not latest.holds_all:  # asking any sooner would slow the catching up
                latest = await _compare(link, ours)
            if caught_up and latest.holds_all:
                # Announcements carry the routes, which status is about to be asked for.
                shared = (team for team in first.teams if engine.core.shares(link.peer, team))
                if all(engine.core.heard(link.number, team) for team in shared):
                    break
            await engine.stepped.wait(seen, _RECHECK_S)
    except ProtocolViolation as fault:
        engine.guard.drop_for_violation(link, fault)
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
        raise ProtocolViolation(f"sent an answer that cannot be decoded ({error})") from None


def _clocks(log: Log, peer: bytes) -> protocol.Clocks:
    with log.db.snapshot():
        return protocol.Clocks({team: log.clock(team) for team in log.shared_with(peer)})


def _within_reach(
    log: Log, link: Link, ours: protocol.Clocks, theirs: protocol.Comparison
) -> protocol.Clocks:
    """A peer that is stalled by a stub is not waited for; its own events still arrive."""
    stalled = {
        team: Clock()
        for team in ours.teams.keys() & theirs.teams.keys()
        if old_peers.is_stalled(log, team, link.capability, theirs.teams[team])
    }
    return protocol.Clocks(ours.teams | stalled)


def _holds(log: Log, theirs: protocol.Comparison) -> bool:
    return not any(
        queries.missing_tips(log, team, clock.tips) for team, clock in theirs.teams.items()
    )

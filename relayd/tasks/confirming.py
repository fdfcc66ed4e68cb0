"""This module confirms a claim with one event, however many nodes have seen it.

Each node answers the claimant's node with a signal, and that node writes one summary, which names
the members that it has not heard from. Only those write an event of their own.
"""

import time
from functools import partial

import msgspec

from relayd.daemon.runtime import Runtime
from relayd.store.node import Node
from relayd.stubs.old_nodes import old_members
from relayd.tasks.claims_seen import answered_by_summary, awaiting_summary, record_seen
from relayd.tasks.model import MAX_ITEMS, EventIds
from relayd.teams.directory import Team, all_teams, team_by_id, team_names
from relayd_sync.replication.signals import Signal
from relayd_sync.storage.async_store import Notifier
from relayd_sync.storage.events import Hash, author_of

_KIND = "task.seen"
_GATHER_S = 0.05
_PATIENCE_S = 1.0  # how long a claimant's node waits after the latest answer
_PATIENCE_S_PER_NODE = 0.05
_SUMMARY_TIMEOUT_S = 30.0  # After this, the claimant's node is taken to have stopped.
_OLD_MEMBERS_RECHECK_S = 60.0


class _ClaimAnswer(msgspec.Struct):
    claims: EventIds
    tips: list[Hash]  # of the sender's own events, among which any rival claim is


class _Gathering(msgspec.Struct):
    """This holds the answers to one claim."""

    latest_at: float
    tips: dict[bytes, list[bytes]] = {}  # by node


class _OpenClaims(msgspec.Struct):
    """These are the claims of one team that have no summary yet."""

    claimants: dict[bytes, bytes]  # each claim's node
    own_tips: list[bytes]
    answered: dict[bytes, set[bytes]]  # for each claim, the nodes whose events are all here


def _teams(node: Node) -> list[Team]:
    return [team for team in all_teams(node) if node.me in team.members]


def _open_claims(
    answers: dict[bytes, dict[bytes, list[bytes]]], node: Node
) -> dict[bytes, _OpenClaims]:
    found = {}
    for team in team_names(node):
        if (steps := awaiting_summary(node, team)) and node.me in team_by_id(node, team).members:
            branches = node.branches(team).values()
            answered = {
                step.id: {
                    key
                    for key, tips in answers.get(step.id, {}).items()
                    if all(node.place(team, tip) for tip in tips)
                }
                for step in steps
            }
            own_tips = [each.tip_id for each in branches if author_of(each.stream) == node.me]
            found[team] = _OpenClaims({step.id: step.node for step in steps}, own_tips, answered)
    return found


def _summarise(team: bytes, claim: bytes, answered: set[bytes], node: Node) -> None:
    silent = team_by_id(node, team).members.keys() - answered - {node.me}
    record_seen(node, team, [claim], tuple(sorted(silent)))


def _record_seen(team: bytes, claims: list[bytes], node: Node) -> None:
    record_seen(node, team, claims)


def _unknown_to_old_members(node: Node) -> dict[bytes, list[bytes]]:
    """Release 0.1 reads no summary, and such a node may join while a claim is held."""
    return {
        team.id: claims
        for team in _teams(node)
        if (claims := answered_by_summary(node, team.id)) and old_members(team)
    }


class ClaimConfirmer:
    """This answers other nodes' claims, and gathers the answers to this node's."""

    def __init__(self, runtime: Runtime) -> None:
        self._store, self._engine, self._due = runtime.store, runtime.engine, Notifier()
        self._gatherings: dict[bytes, _Gathering] = {}
        self._answered_at: dict[bytes, float] = {}
        self._received: list[tuple[bytes, _ClaimAnswer]] = []
        self._engine.signals.handlers[_KIND] = self._on_answer
        self._store.changed.listeners.add(self._due.notify)
        runtime.jobs.start("confirming claims", self._step, on=self._due, gather_s=_GATHER_S)
        runtime.jobs.every(_OLD_MEMBERS_RECHECK_S, "confirming to old nodes", self._tell_old_nodes)

    def _on_answer(self, signal: Signal) -> None:
        self._received.append(
            (signal.origin, msgspec.msgpack.decode(signal.payload, type=_ClaimAnswer))
        )
        self._due.notify()

    async def _step(self) -> float | None:
        now, received, self._received = time.monotonic(), self._received, []
        for origin, answer in received:
            for claim in answer.claims:
                gathering = self._gatherings.setdefault(claim, _Gathering(now))
                gathering.tips[origin], gathering.latest_at = answer.tips, now
        answers = {claim: each.tips for claim, each in self._gatherings.items()}
        teams = await self._store.read(partial(_open_claims, answers))
        still_open = {claim for each in teams.values() for claim in each.claimants}
        self._gatherings = {c: each for c, each in self._gatherings.items() if c in still_open}
        self._answered_at = {c: at for c, at in self._answered_at.items() if c in still_open}
        for team, claims in teams.items():
            await self._answer(team, claims, now)
            await self._gather(team, claims, now)
        return _PATIENCE_S if teams else None

    async def _answer(self, team: bytes, claims: _OpenClaims, now: float) -> None:
        new: dict[bytes, list[bytes]] = {}
        for claim, claimant in claims.claimants.items():
            if claimant != self._store.key.public and claim not in self._answered_at:
                self._answered_at[claim] = now
                new.setdefault(claimant, []).append(claim)
        for claimant, ids in new.items():
            answer = _ClaimAnswer(tuple(ids[:MAX_ITEMS]), claims.own_tips)
            self._engine.signals.send(team, _KIND, msgspec.msgpack.encode(answer), claimant)
        since = now - _SUMMARY_TIMEOUT_S
        if overdue := [c for c in claims.claimants if self._answered_at.get(c, now) < since]:
            await self._store.write(partial(_record_seen, team, overdue))

    async def _gather(self, team: bytes, claims: _OpenClaims, now: float) -> None:
        reachable = set(self._engine.core.routes.get(team, ()))
        patience_s = _PATIENCE_S + _PATIENCE_S_PER_NODE * len(reachable)
        for claim, claimant in claims.claimants.items():
            if claimant == self._store.key.public:
                latest_at = self._gatherings.setdefault(claim, _Gathering(now)).latest_at
                if claims.answered[claim] >= reachable or now - latest_at >= patience_s:
                    await self._store.write(
                        partial(_summarise, team, claim, claims.answered[claim])
                    )

    async def _tell_old_nodes(self) -> None:
        for team, claims in (await self._store.read(_unknown_to_old_members)).items():
            await self._store.write(partial(_record_seen, team, claims))

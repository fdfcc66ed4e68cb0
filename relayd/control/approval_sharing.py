"""This module tells other nodes what waits here, and keeps what waits on them.

A node announces only that its list has changed. Each hearer then fetches the list, sealed to a key
made for that one fetch, so a node in between can neither read a list nor bring back an old one.
"""

import asyncio
import os
import re
import time
from contextlib import suppress
from functools import partial
from typing import Annotated

import msgspec

from relayd.access import policy, policy_file
from relayd.common.home import Home
from relayd.common.text import one_line
from relayd.control import wire
from relayd.control.approvals import Approval
from relayd.control.local_approvals import LocalApprovals, SettledApproval, TeamApproval
from relayd.control.wire import ControlEnvelope, EphemeralPublicKey
from relayd.daemon.runtime import Runtime
from relayd.seats.caller import user_name
from relayd.seats.events import PERSON_SUFFIX
from relayd.store.node import Node
from relayd_auth.errors import BadInput
from relayd_auth.policy import PolicyRule
from relayd_auth.secure_channel import EphemeralKey
from relayd_sync.replication.signals import MAX_SIGNAL_BYTES, Signal
from relayd_sync.storage.async_store import Notifier
from relayd_sync.util.ratelimit import TokenBuckets

CHANGED, FETCH, LIST = (f"approvals.{step}" for step in ("changed", "fetch", "list"))
_REPEAT_S = 5.0  # Signals may be lost.
_POLICY_RECHECK_S = 0.5
_MAX_LISTED = 200
_TEXT_BUDGET_BYTES = MAX_SIGNAL_BYTES * 3 // 4
_ID = re.compile("[0-9a-f]{12,64}")
_TIME = re.compile(r"\d{4}-\d\d-\d\dT[\d:.]{8,15}Z", re.ASCII)

TeamNode = tuple[bytes, bytes]
Revision = Annotated[bytes, msgspec.Meta(max_length=16)]  # It is empty while nothing waits.


class _Changed(msgspec.Struct):
    revision: Revision
    held: Revision | None = None  # The sender has this list of the hearer's, and asks if it is old.


class _ListRequest(msgspec.Struct):
    key: EphemeralPublicKey
    person: Annotated[str, msgspec.Meta(max_length=200)]


class SharedApprovals(msgspec.Struct):
    """This is what waits on one node in one team, as one person may see it."""

    revision: Revision = b""
    yours: list[Approval] = []
    others: list[Approval] = []  # These have no text and no sender.
    settled: dict[str, str] = {}


class ApprovalSharing:
    """This keeps each reachable node's list in step, and serves this node's."""

    def __init__(self, runtime: Runtime, local: LocalApprovals) -> None:
        self.changed = Notifier()
        self.lists: dict[TeamNode, SharedApprovals] = {}
        self._runtime, self._local, self._signals = runtime, local, runtime.engine.signals
        self._revisions: dict[bytes, bytes] = {}
        self._announced: dict[bytes, object] = {}
        self._links: dict[TeamNode, int] = {}
        self._fetches: dict[TeamNode, EphemeralKey] = {}
        self._recently_heard: set[TeamNode] = set()
        self._fetch_limits = TokenBuckets(200, 0.05)
        self._signals.handlers |= {
            CHANGED: self._on_changed,
            FETCH: self._on_fetch,
            LIST: self._on_list,
        }
        jobs = runtime.jobs
        jobs.start("sharing approvals", self._announce, on=local.changed)
        jobs.start("following approvals", self._follow, on=runtime.engine.stepped, gather_s=0.1)
        jobs.every(_REPEAT_S, "repeating approvals", self._repeat)

    async def _announce(self) -> float | None:
        """A change of the rules is a change of the list, since they decide who sees what."""
        rules = None
        if self._local.waiting():
            rules = await asyncio.to_thread(_rules_in_force, self._runtime.home)
        ids: dict[bytes, list[str]] = {}
        for team, held in self._local.waiting():
            ids.setdefault(team, []).append(held.id)
        earlier, self._announced = self._announced, {team: (ids[team], rules) for team in ids}
        for team in {*earlier, *ids}:
            if earlier.get(team) != self._announced.get(team):
                self._revisions[team] = os.urandom(16) if team in ids else b""
                self._tell_all(team)
        return _POLICY_RECHECK_S if ids else None

    async def _follow(self) -> None:
        routes = self._runtime.engine.core.routes
        links = {(team, n): route.link for team in routes for n, route in routes[team].items()}
        earlier, self._links = self._links, links
        for lost in earlier.keys() - links.keys():
            self._fetches.pop(lost, None)
            self._recently_heard.discard(lost)
            if self.lists.pop(lost, None):
                self.changed.notify()
        for peer, _ in links.items() - earlier.items():
            if self._revisions.get(peer[0]) or self._held(peer):
                self._tell(peer, compare=True)
        if time.monotonic() < self._runtime.connecting_until:
            # After a quick restart the others may never have seen this node go, and so say nothing.
            for team in {team for team, _ in links.keys() - earlier.keys()}:
                self._tell_all(team, held=b"")

    async def _repeat(self) -> None:
        """A node repeats while something waits on it, so only one that falls silent is asked."""
        for team, revision in self._revisions.items():
            if revision:
                self._tell_all(team)
        heard, self._recently_heard = self._recently_heard, set()
        for peer in self.lists.keys() - heard:
            if self._held(peer):
                self._tell(peer, compare=True)

    def _tell_all(self, team: bytes, held: bytes | None = None) -> None:
        changed = _Changed(self._revisions.get(team, b""), held)
        self._signals.send(team, CHANGED, msgspec.msgpack.encode(changed))

    def _held(self, peer: TeamNode) -> bytes:
        return self.lists[peer].revision if peer in self.lists else b""

    def _send(self, peer: TeamNode, kind: str, content: object) -> None:
        self._signals.send(peer[0], kind, msgspec.msgpack.encode(content), peer[1])

    def _tell(self, peer: TeamNode, *, compare: bool = False) -> None:
        held = self._held(peer) if compare else None
        self._send(peer, CHANGED, _Changed(self._revisions.get(peer[0], b""), held))

    def _on_changed(self, signal: Signal) -> None:
        peer = (signal.team, signal.origin)
        said = msgspec.msgpack.decode(signal.payload, type=_Changed)
        self._recently_heard.add(peer)
        # A fetch that is under way may bring a list from before this change.
        if said.revision != self._held(peer) or peer in self._fetches:
            key = self._fetches[peer] = EphemeralKey()
            self._send(peer, FETCH, _ListRequest(key.public, user_name() + PERSON_SUFFIX))
        if said.held not in (None, self._revisions.get(signal.team, b"")):
            self._tell(peer)

    def _on_fetch(self, signal: Signal) -> None:
        asked = msgspec.msgpack.decode(signal.payload, type=_ListRequest)
        if signal.target and self._fetch_limits.take(signal.origin):
            key, context = EphemeralKey(), _context(signal.team, signal.origin, signal.target)
            channel = key.derive_channel(asked.key, context)

            async def serve() -> None:
                shared = await self._list_for((signal.team, signal.origin), asked.person)
                sealed = channel.encrypt(msgspec.msgpack.encode(shared))
                envelope = ControlEnvelope(asked.key, key.public, sealed)
                self._send((signal.team, signal.origin), LIST, envelope)

            self._runtime.tasks.start(serve())

    async def _list_for(self, peer: TeamNode, person: str) -> SharedApprovals:
        revision = self._revisions.get(peer[0], b"")
        state = self._local.waiting(), dict(self._local.settled)
        shared = await self._runtime.store.read(partial(_as_seen_by, peer, person, *state))
        return msgspec.structs.replace(shared, revision=revision)

    def _on_list(self, signal: Signal) -> None:
        peer = (signal.team, signal.origin)
        envelope = msgspec.msgpack.decode(signal.payload, type=ControlEnvelope)
        if (key := self._fetches.get(peer)) is None or key.public != envelope.asker:
            return
        del self._fetches[peer]
        context = _context(signal.team, self._runtime.store.key.public, signal.origin)
        opened = key.derive_channel(envelope.ticket or b"", context).decrypt(envelope.sealed)
        shared = msgspec.msgpack.decode(opened, type=SharedApprovals)
        shared.yours, shared.others = _well_formed(shared.yours), _well_formed(shared.others)
        self.lists[peer] = shared
        self.changed.notify()


def _context(team: bytes, asker: bytes, target: bytes) -> bytes:
    return LIST.encode() + wire.context(team, asker, target)


def _rules_in_force(home: Home) -> list[PolicyRule]:
    with suppress(BadInput):
        return [rule for rule in policy_file.read_rules(home) if not rule.has_expired(time.time())]
    return []


def _as_seen_by(
    peer: TeamNode,
    person: str,
    waiting: list[TeamApproval],
    settled: dict[str, SettledApproval],
    node: Node,
) -> SharedApprovals:
    team, origin = peer
    here = [held for held_in, held in waiting if held_in == team][:_MAX_LISTED]
    past = {id: each for id, each in settled.items() if each.team == team}
    needed = {(a.right, a.target) for a in here} | {(s.right, s.target) for s in past.values()}
    rights = {
        (right, target)
        for right, target in needed
        if policy.person_holds(node, right, team, person, origin, target)
    }
    shared, room = SharedApprovals(), _TEXT_BUDGET_BYTES
    shared.settled = {id: s.outcome for id, s in past.items() if (s.right, s.target) in rights}
    for held in here:
        size = len(msgspec.msgpack.encode(held))
        if (held.right, held.target) in rights and size <= room:
            shared.yours.append(held)
            room -= size
        else:
            shared.others.append(msgspec.structs.replace(held, sender="", text="", options=()))
    return shared


def _well_formed(listed: list[Approval]) -> list[Approval]:
    """Another node wrote these, so whatever is shown without quoting is checked."""
    return [
        held
        for held in listed[:_MAX_LISTED]
        if _ID.fullmatch(held.id)
        and all(_TIME.fullmatch(at) for at in (held.since, held.expires_at or held.since))
        and all(one_line(name) == name for name in (held.op, held.sender, held.target))
    ]

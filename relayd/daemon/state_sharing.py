"""This module keeps what each node says of itself known to its team, with no repeats to all.

A state is sent when it changes, and to each node that comes into reach. Signals may be lost, so
each node also compares a digest of all that it has heard with the next node in the order of keys.
While nothing changes, a node sends one digest a minute and receives one, in a team of any size.
"""

import hashlib
import time
from collections.abc import Callable

import msgspec

from relayd.daemon.audience import Routes, current_routes, send_to
from relayd.daemon.runtime import Runtime
from relayd_sync.replication.signals import Signal
from relayd_sync.storage.async_store import Notifier

_DIGEST, _HASHES, _WANT = (f"state.{step}" for step in ("digest", "hashes", "want"))
_COMPARE_EVERY_S = 60.0
_GATHER_S = 0.3
_SETTLE_S = 2.0  # A new link's routes take a moment to settle.

SignalHandler = Callable[[Signal], None]


def _hash(content: bytes | dict[str, bytes] | dict[bytes, bytes]) -> bytes:
    if isinstance(content, dict):
        content = msgspec.msgpack.encode(sorted(content.items()))
    return hashlib.sha256(content).digest()[:8]


class _TeamStates(msgspec.Struct):
    own: dict[str, bytes] = {}  # the payloads, by kind
    heard: dict[bytes, dict[str, bytes]] = {}  # their hashes, by node and kind
    owed: set[bytes] = set()  # the nodes that are due this node's states
    compare_at: float = 0.0


class StateSharing:
    """This shares the kinds of signal whose latest payload replaces all before it."""

    def __init__(self, runtime: Runtime) -> None:
        self.on_digest: SignalHandler = lambda signal: None
        self.is_old: Callable[[bytes, bytes], bool] = lambda team, node: False
        self._engine, self._me = runtime.engine, runtime.store.key.public
        self._teams: dict[bytes, _TeamStates] = {}
        self._routes: Routes = {}
        self._due = Notifier()
        self._engine.signals.handlers |= {
            _DIGEST: self._on_digest,
            _HASHES: self._on_hashes,
            _WANT: lambda signal: self.resend(signal.team, signal.origin),
        }
        self._engine.stepped.listeners.add(self._due.notify)
        runtime.jobs.start("sharing states", self._step, on=self._due, gather_s=_GATHER_S)

    def listen(self, kind: str, handler: SignalHandler) -> None:
        def on_signal(signal: Signal) -> None:
            heard = self._team(signal.team).heard.setdefault(signal.origin, {})
            heard[kind] = _hash(signal.payload)
            handler(signal)

        self._engine.signals.handlers[kind] = on_signal

    def publish(self, team: bytes, kind: str, payload: bytes) -> None:
        own = self._team(team).own
        if own.get(kind) != payload:
            own[kind] = payload
            self._engine.signals.send(team, kind, payload)

    def resend(self, team: bytes, node: bytes | None = None) -> None:
        """Send this node's states again soon, to one node or to all."""
        self._team(team).owed.update([node] if node else self._engine.core.routes.get(team, ()))
        self._due.notify()

    def _team(self, team: bytes) -> _TeamStates:
        return self._teams.setdefault(team, _TeamStates())

    async def _step(self) -> float:
        now, earlier = time.monotonic(), self._routes
        self._routes, due_in_s = current_routes(self._engine), _COMPARE_EVERY_S
        for team, routes in self._routes.items():
            states, before = self._team(team), earlier.get(team, set())
            for lost in dict(before).keys() - dict(routes).keys():
                states.heard.pop(lost, None)
            if gained := routes - before:
                states.owed.update(dict(gained))
                states.compare_at = now + _SETTLE_S
            if now >= states.compare_at:
                states.compare_at = now + _COMPARE_EVERY_S
                self._compare(team)
            owed, states.owed = states.owed, set()
            for kind, payload in states.own.items():
                send_to(self._engine, team, kind, payload, owed)
            due_in_s = min(due_in_s, states.compare_at - now)
        return due_in_s

    def _compare(self, team: bytes) -> None:
        states, hashes = self._team(team), self._hashes(team)
        # Release 0.1 compares nothing, and relies on repeats.
        states.owed |= self._engine.core.routes[team].keys() - hashes.keys()
        others = hashes.keys() - {self._me}
        send_to(self._engine, team, _WANT, b"", others - states.heard.keys())
        if answering := others & states.heard.keys():
            following = min(answering, key=lambda node: (node < self._me, node))
            self._engine.signals.send(team, _DIGEST, _hash(hashes), following)

    def _hashes(self, team: bytes) -> dict[bytes, bytes]:
        """Return a hash of the states of this node, and of each in reach that compares them."""
        states = self._team(team)
        return {
            node: _hash(states.heard.get(node, {}))
            for node in self._engine.core.routes.get(team, ())
            if not self.is_old(team, node)
        } | {self._me: _hash({kind: _hash(payload) for kind, payload in states.own.items()})}

    def _on_digest(self, signal: Signal) -> None:
        self.on_digest(signal)
        if signal.payload != _hash(hashes := self._hashes(signal.team)):
            packed = msgspec.msgpack.encode(hashes)
            self._engine.signals.send(signal.team, _HASHES, packed, signal.origin)

    def _on_hashes(self, signal: Signal) -> None:
        theirs = msgspec.msgpack.decode(signal.payload, type=dict[bytes, bytes])
        ours = self._hashes(signal.team)
        differing = {node for node in ours.keys() & theirs.keys() if ours[node] != theirs[node]}
        if self._me in differing:  # What one node has missed, all may have.
            self.resend(signal.team)
        send_to(self._engine, signal.team, _WANT, b"", differing - {self._me})

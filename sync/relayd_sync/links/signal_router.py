"""This module sends, forwards and delivers signals along the core's routes."""

import logging
import os
import time
from collections.abc import Callable

from relayd_sync.links.reporter import EngineReporter
from relayd_sync.links.state import EngineState
from relayd_sync.replication import frames, signals
from relayd_sync.replication.frames import MAX_HOPS, SignalFrame
from relayd_sync.replication.signals import RecentlySeen, Signal

logger = logging.getLogger("relayd")


class SignalRouter:
    """The router passes each signal to its handler here, or on to the next hop."""

    def __init__(self, state: EngineState, reporter: EngineReporter) -> None:
        self.handlers: dict[str, Callable[[Signal], None]] = {}
        self.on_altered: Callable[[Signal, bytes], None] = lambda claimed, neighbour: None
        # For each team that has a broker, this publishes a signal and returns whether it did.
        self.brokers: dict[bytes, Callable[[Signal, SignalFrame], bool]] = {}
        self._state = state
        self._reporter = reporter
        self._recent = RecentlySeen()

    def send(self, team: bytes, kind: str, payload: bytes, target: bytes | None = None) -> bool:
        """Return whether it went down any link. It is not sent again."""
        key = self._state.store.key
        now_ms = int(time.time() * 1000)
        signal = Signal(team, key.public, target, os.urandom(16), now_ms, kind, payload)
        return self._forward(signal, SignalFrame(signals.sign(key, signal), 0))

    def receive(self, peer: bytes, frame: SignalFrame, *, from_broker: bool = False) -> bool:
        """Return whether the peer was only passing on another member's signal."""
        core = self._state.core
        try:
            signal = signals.check(frame.signal)
        except signals.AlteredSignal as fault:
            if fault.claimed.target == core.me and core.shares(peer, fault.claimed.team):
                self.on_altered(fault.claimed, peer)
            raise
        members = core.shares(peer, signal.team) and core.shares(signal.origin, signal.team)
        if not members or signal.origin == core.me:
            return False
        # One for this node alone comes by one route, so its handler judges any repeat.
        if signal.target != core.me and not self._recent.is_new((signal.origin, signal.nonce)):
            return from_broker and signal.origin != peer  # Two gateways may each pass it on.
        if signal.target != core.me and frame.hops < MAX_HOPS:
            self._forward(signal, SignalFrame(frame.signal, frame.hops + 1), from_broker)
        if signal.target in (None, core.me) and (handler := self.handlers.get(signal.kind)):
            try:
                handler(signal)
            except Exception:
                # The link may be an honest relay's, so it stays up and the author is named.
                logger.debug("a %r signal failed", signal.kind, exc_info=True)
                what = f"sent a {signal.kind} signal that could not be handled"
                self._reporter.record_fault(signal.origin, what)
        return signal.origin != peer

    def _forward(self, signal: Signal, frame: SignalFrame, from_broker: bool = False) -> bool:
        core, links = self._state.core, self._state.links
        if signal.target is None:
            onward = [n for n in links if signal.origin in core.wants(n, signal.team)]
            to_broker = not from_broker
        else:
            route = core.routes.get(signal.team, {}).get(signal.target)
            to_broker = route is not None and route.by_broker
            onward = [route.link] if route and not to_broker else []
        encoded = frames.encode(frame) if onward else b""
        for number in onward:
            links[number].queue_signal(encoded)
        publish = self.brokers.get(signal.team) if to_broker else None
        return (publish is not None and publish(signal, frame)) or bool(onward)

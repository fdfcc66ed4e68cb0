"""Sending, forwarding and delivering signals along the core's routes."""

import logging
import os
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from relayd_sync import frames, signals
from relayd_sync.frames import MAX_HOPS, Relayed
from relayd_sync.link import Link
from relayd_sync.signals import Recent, Signal

if TYPE_CHECKING:
    from relayd_sync.engine import Engine

logger = logging.getLogger("relayd")


class Signalling:
    def __init__(self, engine: "Engine") -> None:
        self.handlers: dict[str, Callable[[Signal], None]] = {}
        self.on_altered: Callable[[Signal, bytes], None] = lambda claimed, neighbour: None
        self._engine = engine
        self._recent = Recent()

    def send(self, team: bytes, kind: str, payload: bytes, target: bytes | None = None) -> bool:
        """Return whether it went down any link. It is not sent again."""
        key = self._engine.store.key
        now_ms = int(time.time() * 1000)
        signal = Signal(team, key.public, target, os.urandom(16), now_ms, kind, payload)
        return self._forward(signal, Relayed(signals.sign(key, signal), 0))

    def receive(self, link: Link, frame: Relayed) -> None:
        core = self._engine.core
        try:
            signal = signals.check(frame.signal)
        except signals.Altered as fault:
            if fault.claimed.target == core.me and core.shares(link.peer, fault.claimed.team):
                self.on_altered(fault.claimed, link.peer)
            raise
        members = core.shares(link.peer, signal.team) and core.shares(signal.origin, signal.team)
        if not members or signal.origin == core.me:
            return
        # One for this node alone comes by one route, so its handler judges any repeat.
        if signal.target != core.me and not self._recent.is_new((signal.origin, signal.nonce)):
            return
        if signal.target != core.me and frame.hops < MAX_HOPS:
            self._forward(signal, Relayed(frame.signal, frame.hops + 1))
        if signal.target in (None, core.me) and (handler := self.handlers.get(signal.kind)):
            try:
                handler(signal)
            except Exception:
                # The link may be an honest relay's, so it stays up and the author is named.
                logger.debug("a %r signal failed", signal.kind, exc_info=True)
                what = f"sent a {signal.kind} signal that could not be handled"
                self._engine.reporter.fault(signal.origin, what)

    def _forward(self, signal: Signal, frame: Relayed) -> bool:
        core, links = self._engine.core, self._engine.links
        if signal.target is None:
            onward = [n for n in links if signal.origin in core.wants(n, signal.team)]
        else:
            route = core.routes.get(signal.team, {}).get(signal.target)
            onward = [route.link] if route else []
        for number in onward:
            links[number].queue_signal(frames.encode(frame))
        return bool(onward)

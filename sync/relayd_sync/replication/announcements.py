"""This module keeps what two neighbours have told each other of one team, and what is yet to tell.

A whole announcement is sent first, and always to release 0.1. After it only changes are sent. A
pushed event is left out once the neighbour has said that it holds it, so a push that was lost or
ignored is still announced.
"""

from collections.abc import Iterable, Mapping

import msgspec

from relayd_sync.replication.frames import Announce, Changes
from relayd_sync.storage.clock import Clock, Tip
from relayd_sync.storage.events import ProtocolViolation

ACK_TIMEOUT_S = 0.5  # how long a pushed event goes unannounced, in case the neighbour confirms it
MAX_ENTRIES = 65_536  # more tips or nodes than a whole announcement can hold


class NextHop(msgspec.Struct, frozen=True, order=True):
    """This is the link that leads to a node, and how far away the node is."""

    hops: int  # A broker counts as one, so a link to the node itself is nearer.
    link: int  # It is below zero on a route through a broker.
    gateway: bytes = b""  # the node on the broker that leads on, if it is not the one sought

    @property
    def by_broker(self) -> bool:
        return self.link < 0


class OwnState:
    """This is what this node has to announce of one team, on all links."""

    def __init__(self, team: bytes) -> None:
        self.team = team
        self.clock = Clock()
        self.tips: dict[bytes, frozenset[Tip]] = {}  # by stream
        self.routes: dict[bytes, NextHop] = {}

    def set_clock(self, clock: Clock) -> set[bytes]:
        """Return the streams that changed."""
        changed = self.clock.tips ^ clock.tips if clock is not self.clock else frozenset()
        self.clock = clock
        for tip in changed:
            self.tips[tip.stream] = self.tips.get(tip.stream, frozenset()) ^ {tip}
        return {tip.stream for tip in changed}

    def split_routes(
        self, link: int, nodes: Iterable[bytes]
    ) -> tuple[dict[bytes, int], frozenset[bytes]]:
        """The distances of those reached by other links, and those reached by this one."""
        routes = {node: self.routes[node] for node in nodes if node in self.routes}
        hops = {node: route.hops for node, route in routes.items() if route.link != link}
        return hops, frozenset(routes.keys() - hops.keys())


class NeighbourState:
    """This is what a neighbour has told of one team, by announcing and by pushing."""

    def __init__(self) -> None:
        self.has_announced = False
        self.highest: dict[bytes, Tip] = {}  # by stream, the last event that it is known to hold
        self.heights: dict[bytes, int] = {}  # the same as sequence numbers
        self.missing: set[Tip] = set()  # announced, and not known to be held here
        self.hops: dict[bytes, int] = {}
        self.wants: frozenset[bytes] = frozenset()

    def note_held(self, tips: Iterable[Tip]) -> None:
        for tip in tips:
            known = self.highest.get(tip.stream)
            if tip.seq > known.seq if known else len(self.highest) < MAX_ENTRIES:
                self.highest[tip.stream], self.heights[tip.stream] = tip, tip.seq

    def replace(self, frame: Announce) -> set[bytes]:
        """Return the nodes whose distance changed."""
        changed = {node for node, _ in self.hops.items() ^ frame.hops.items()}
        self.has_announced, self.hops, self.wants = True, dict(frame.hops), frame.wants
        self.missing = set(frame.clock.tips)
        self.note_held(frame.clock.tips)
        return changed

    def update(self, frame: Changes) -> set[bytes]:
        """Return the nodes whose distance may have changed."""
        streams = {tip.stream for tip in frame.tips}
        self.missing = {tip for tip in self.missing if tip.stream not in streams} | frame.tips
        self.note_held(frame.tips)
        if named := {*frame.hops, *frame.wants, *frame.gone}:
            for node in named:
                self.hops.pop(node, None)
            self.hops |= frame.hops
            self.wants = (self.wants - named) | frame.wants
        if max(len(self.missing), len(self.hops), len(self.wants)) > MAX_ENTRIES:
            raise ProtocolViolation(f"announced more than {MAX_ENTRIES} streams or nodes")
        return named


class Outbox:
    """The outbox has what one neighbour is yet to be told of one team."""

    def __init__(self, link: int, own: OwnState) -> None:
        self.owes_whole = True
        self.streams: set[bytes] = set()
        self.nodes: set[bytes] = set()
        self.pushed: dict[bytes, Tip] = {}  # by stream, the last push, until it is settled
        self.due_at: float | None = None  # when what is held back must go
        self._link, self._own = link, own
        self._last_whole_at = float("-inf")

    @property
    def is_empty(self) -> bool:
        return not (self.owes_whole or self.streams or self.nodes)

    def take_whole(self, heard: NeighbourState, now: float, spacing_s: float) -> Announce | None:
        """A change of the clock alone waits until `spacing_s` after the last one."""
        if not (self.owes_whole or self.nodes) and now < self._last_whole_at + spacing_s:
            self.due_at = self._last_whole_at + spacing_s
            return None
        own = self._own
        self.owes_whole, self.due_at, self._last_whole_at = False, None, now
        self.streams, self.nodes, self.pushed = set(), set(), {}
        hops, wants = own.split_routes(self._link, own.routes)
        return Announce(own.team, own.clock, hops, wants, asks=not heard.has_announced)

    def take_changes(self, heard: NeighbourState, now: float) -> Changes | None:
        streams = self._take_streams(heard.highest, now)
        if not streams and not self.nodes:
            return None
        own, nodes, self.nodes = self._own, self.nodes, set()
        tips = frozenset(tip for stream in streams for tip in own.tips[stream])
        hops, wants = own.split_routes(self._link, nodes)
        return Changes(own.team, tips, hops, wants, frozenset(nodes - hops.keys() - wants))

    def _take_streams(self, theirs: Mapping[bytes, Tip], now: float) -> set[bytes]:
        tips = self._own.tips
        held = {stream for stream in self.streams if tips[stream] == {theirs.get(stream)}}
        pushed = {stream for stream in self.streams if self._was_pushed(stream)}
        settled = held & pushed
        # A fetch fails unless its parents are announced too, so news takes all the rest along.
        has_news = bool(self.streams - held - pushed)
        is_overdue = self.due_at is not None and now >= self.due_at
        taken = self.streams - (settled if has_news or is_overdue else pushed)
        self.streams -= taken | settled
        for stream in taken | settled:
            if self.pushed.get(stream) in tips[stream]:
                del self.pushed[stream]
        self.due_at = (self.due_at or now + ACK_TIMEOUT_S) if self.streams else None
        return taken

    def _was_pushed(self, stream: bytes) -> bool:
        last, tips = self.pushed.get(stream), self._own.tips[stream]
        return last is not None and len(tips) == 1 and min(tips).seq <= last.seq

"""This module limits how fast a neighbour may write events, send signals and open links.

A node is charged only for what it does itself, on its own links. So the first node that a flood
reaches slows it, and a hub that forwards it pays nothing.
"""

from collections.abc import Callable
from typing import Literal

from relayd_sync.util.ratelimit import TokenBuckets

LimitedActivity = Literal["events", "signals", "new links"]

# How many at once, and how many a second after those.
LIMITS: dict[LimitedActivity, tuple[int, int]] = {
    "events": (500_000, 100),
    "signals": (10_000, 500),
    "new links": (200, 1),
}
EVENT_UNIT_BYTES = 4096  # one that is larger counts as several
SIGNAL_UNIT_BYTES = 1024


class PeerLimits:
    """This counts each neighbour's activity, and calls `on_excess` past a limit."""

    def __init__(self, on_excess: Callable[[bytes, LimitedActivity], None]) -> None:
        self._on_excess = on_excess
        self._buckets = {
            what: TokenBuckets(burst, 1 / rate) for what, (burst, rate) in LIMITS.items()
        }

    def charge(self, peer: bytes, what: LimitedActivity, amount: float) -> float:
        """Return how long the peer must now wait."""
        self._buckets[what].charge(peer, amount)
        if wait_s := self.wait_s(peer, what):
            self._on_excess(peer, what)
        return wait_s

    def wait_s(self, peer: bytes, what: LimitedActivity) -> float:
        return self._buckets[what].debt_s(peer)

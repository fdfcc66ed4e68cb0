"""This module limits how often something may happen, for each sender separately."""

import time
from collections.abc import Hashable


class TokenBuckets:
    """Each sender has `burst` tokens, and gets one back every so many seconds."""

    def __init__(self, burst: int, every_s: float) -> None:
        self._burst, self._every_s = burst, every_s
        self._full_at: dict[Hashable, float] = {}
        self._sweep_at = 0  # a number of senders

    def take(self, sender: Hashable) -> bool:
        now = time.monotonic()
        full_at = max(self._full_at.get(sender, now), now) + self._every_s
        if full_at - now > self._burst * self._every_s:
            return False
        self.charge(sender, 1)
        return True

    def charge(self, sender: Hashable, tokens: float) -> None:
        """Take tokens for what has happened already, even if that leaves a debt."""
        now = time.monotonic()
        self._full_at[sender] = max(self._full_at.get(sender, now), now) + tokens * self._every_s
        if len(self._full_at) > self._sweep_at:  # a full bucket is the same as none
            self._full_at = {each: at for each, at in self._full_at.items() if at > now}
            self._sweep_at = 2 * len(self._full_at)

    def debt_s(self, sender: Hashable) -> float:
        """How long until the sender is within its limit again."""
        now = time.monotonic()
        return max(0.0, self._full_at.get(sender, now) - now - self._burst * self._every_s)

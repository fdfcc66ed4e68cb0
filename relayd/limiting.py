"""How often something may happen, counted apart for each sender."""

import time
from collections.abc import Hashable


class Buckets:
    """Each sender has `burst` tokens, and gets one back every so many seconds."""

    def __init__(self, burst: int, every_s: float) -> None:
        self._burst, self._every_s = burst, every_s
        self._full_at: dict[Hashable, float] = {}

    def take(self, sender: Hashable) -> bool:
        now = time.monotonic()
        full_at = max(self._full_at.get(sender, now), now) + self._every_s
        if full_at - now > self._burst * self._every_s:
            return False
        self._full_at[sender] = full_at
        return True

"""Noticing that this process was stopped, so that peers are not blamed for the time it lost."""

import asyncio
import time

_BEAT_S = 2.0
_GAP_S = 5.0


class Suspension:
    def __init__(self) -> None:
        self._beat_at = time.monotonic()
        self._resumed_at = float("-inf")

    async def watch(self) -> None:
        while True:
            await asyncio.sleep(_BEAT_S)
            self._beat()

    def just_ended(self) -> bool:
        self._beat()
        return self._beat_at - self._resumed_at < _BEAT_S

    def _beat(self) -> None:
        now = time.monotonic()
        if now - self._beat_at > _GAP_S:
            self._resumed_at = now
        self._beat_at = now

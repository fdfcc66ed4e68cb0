"""This module detects that the process was suspended, so that no peer is blamed for the delay."""

import time

CHECK_EVERY_S = 2.0
_GAP_S = 5.0


class SuspensionDetector:
    """The detector takes a long gap between its regular checks for a suspension."""

    def __init__(self) -> None:
        self._ticked_at = time.monotonic()
        self._resumed_at = float("-inf")

    async def check(self) -> None:
        self._tick()

    def just_ended(self) -> bool:
        self._tick()
        return self._ticked_at - self._resumed_at < CHECK_EVERY_S

    def _tick(self) -> None:
        now = time.monotonic()
        if now - self._ticked_at > _GAP_S:
            self._resumed_at = now
        self._ticked_at = now

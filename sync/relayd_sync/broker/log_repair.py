"""This module decides when a node asks the team for events that the broker did not bring."""

import time

from relayd_sync.broker.log_messages import RepairRequest
from relayd_sync.broker.log_reader import LogReader
from relayd_sync.broker.log_stream import LogStream
from relayd_sync.replication.queries import missing_tips
from relayd_sync.util.ratelimit import TokenBuckets

_PATIENCE_S = 2.0  # What is missing may be on its way from a gateway.
_FIRST_RETRY_S = 15.0
_MAX_RETRY_S = 3600.0


class RepairRequester:
    """A request stays on the broker, so a holder that is asleep answers it on waking."""

    def __init__(self, stream: LogStream, reader: LogReader) -> None:
        self._stream, self._reader, self._progress = stream, reader, stream.progress
        self._pace = TokenBuckets(4, 10.0)
        self._noticed: tuple[int, float] | None = None  # the newest sign of a loss, and when

    @property
    def is_lacking(self) -> bool:
        progress = self._progress
        return bool(progress.wanted or progress.postponed or self._reader.roster.inviter)

    @property
    def has_news(self) -> bool:
        """Whether something has gone missing since the last request."""
        return any(seq > self._progress.asked_seq for seq in self._signs())

    async def ask_if_due(self, *, at_once: bool) -> bool:
        stream, progress = self._stream, self._progress
        await self._forget_what_arrived()
        if not self.is_lacking:
            progress.requests = 0
        is_slowed = any(why.limited is not None for why in progress.postponed.values())
        if is_slowed or self._reader.turn_holder or stream.me in self._reader.roster.outsiders:
            return False
        if not (self._is_due(at_once) and self._pace.take(None)):
            return False
        async with stream.lock:
            clock = await stream.store.read(lambda log: log.clock(stream.team))
            await stream.publish(RepairRequest(clock))
            progress.asked_seq, progress.asked_at = progress.read_seq, time.time()
            progress.requests += 1
            # The answer comes under a key that this node has, so these need not wait for theirs.
            for seq in [seq for seq, why in progress.postponed.items() if why.lacks_key]:
                del progress.postponed[seq]
        self._noticed = None
        return True

    def _signs(self) -> list[int]:
        progress = self._progress
        return [progress.lost_seq, *progress.postponed, *(s for _, s in progress.wanted.values())]

    def _is_due(self, at_once: bool) -> bool:
        progress, now = self._progress, time.monotonic()
        news = [seq for seq in self._signs() if seq > progress.asked_seq]
        if not news:
            self._noticed = None
            pause = min(_FIRST_RETRY_S * 2 ** min(progress.requests, 16), _MAX_RETRY_S)
            return self.is_lacking and abs(time.time() - progress.asked_at) > pause
        if self._noticed is None or min(news) > self._noticed[0]:
            self._noticed = max(news), now
        return at_once or progress.lost_seq in news or now > self._noticed[1] + _PATIENCE_S

    async def _forget_what_arrived(self) -> None:
        wanted, team = self._progress.wanted, self._stream.team
        if tips := {tip for tip, _ in wanted.values()}:
            missing = await self._stream.store.read(lambda log: missing_tips(log, team, tips))
            for tip in tips.difference(missing):
                if wanted[tip.stream][0] == tip:
                    del wanted[tip.stream]

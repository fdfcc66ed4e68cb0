"""This module follows a stream with no JetStream consumer.

The server repeats each message that it stores on a plain subject, and a reader asks by sequence
number for whatever it has missed. So the servers keep nothing for a reader. Consumers must be
placed by the cluster's leader, and a hundred nodes that make theirs again at once, after a server
has died, overwhelm it.
"""

import asyncio
from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import AbstractAsyncContextManager

from relayd_sync.broker.errors import StreamMissing
from relayd_sync.broker.stream_info import StoredMessage, StreamDelivery, StreamState
from relayd_sync.storage.async_store import Notifier

_CHECK_S = 15.0  # A repeat can be lost, as when a cluster changes its leader.
_MAX_QUEUED_BYTES = 8 * 1024 * 1024
_MAX_AT_ONCE = 32  # so that the answers fit the 64 MB that a server queues for one client
_QUICK_S = 0.5


class StreamReader:
    """A reader gives the matching messages once each, in order, from the number `start`."""

    def __init__(
        self,
        start: int,
        state: Callable[[], Awaitable[StreamState]],
        first_from: Callable[[int], Awaitable[StoredMessage | None]],
    ) -> None:
        self._state, self._first_from = state, first_from
        self._next = max(1, start)
        self._checked = self._heard = 0  # the stream's end, as last read and as last heard of
        self._created: str | None = None
        self._repeats: deque[StoredMessage] = deque()
        self._queued_bytes = 0
        self._is_in_doubt = False
        self._woken = Notifier()

    def note_end(self, seq: int) -> None:
        self._heard = seq
        self._woken.notify()

    def note_repeat(self, message: StoredMessage) -> None:
        if self._queued_bytes < _MAX_QUEUED_BYTES:
            self._repeats.append(message)
            self._queued_bytes += len(message.data) + len(message.subject)
        else:
            self._is_in_doubt = True
        self._woken.notify()

    async def deliveries(
        self, subscription: AbstractAsyncContextManager[None]
    ) -> AsyncGenerator[StreamDelivery, None]:
        """It subscribes only once it has caught up, since repeats do not wait for a slow link."""
        async for delivery in self._catch_up(is_first=True):
            yield delivery
        async with subscription:
            self._is_in_doubt = True
            while True:
                seen = self._woken.count
                if messages := self._take_repeats():
                    yield StreamDelivery(messages, 0)
                elif self._is_in_doubt or self._heard > max(self._checked, self._next - 1):
                    self._is_in_doubt = False
                    async for delivery in self._catch_up(is_first=False):
                        yield delivery
                else:
                    await self._woken.wait(seen, _CHECK_S)
                    self._is_in_doubt |= self._woken.count == seen

    def _take_repeats(self) -> list[StoredMessage]:
        taken = []
        while self._repeats:
            message = self._repeats.popleft()
            if message.seq == self._next:
                taken.append(message)
                self._next += 1
            else:  # One was lost, or the stream is another.
                self._is_in_doubt = True
        self._queued_bytes = 0
        return taken

    async def _catch_up(self, *, is_first: bool) -> AsyncGenerator[StreamDelivery, None]:
        state, clock = await self._state(), asyncio.get_running_loop().time
        if self._created not in (None, state.created):
            raise StreamMissing("The broker has lost this team's stream.")
        self._created, end = state.created, state.last_seq
        self._next = max(self._next, state.first_seq)
        at_once, must_end = 1, is_first
        while state.messages and self._next <= end and end != self._checked:
            began, seqs = clock(), range(self._next, min(self._next + at_once, end + 1))
            answers = await asyncio.gather(*map(self._first_from, seqs))
            is_quick, messages = clock() - began < _QUICK_S, []
            for answer in answers:
                if answer and answer.seq >= self._next:
                    messages.append(answer)
                    self._next = answer.seq + 1
            is_last = not messages or answers[-1] is None or self._next > end
            if messages:
                yield StreamDelivery(messages, 0 if is_last else end + 1 - self._next)
                must_end = not is_last
            if is_last:
                break
            is_quick &= len(messages) == len(seqs)
            at_once = min(at_once * 2, _MAX_AT_ONCE) if is_quick else max(1, at_once // 2)
        self._checked = end
        if must_end:
            yield StreamDelivery([], 0)

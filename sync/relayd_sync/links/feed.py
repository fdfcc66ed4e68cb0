"""This module is the sending side of a link: the stream that answers a peer's `follow`."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable

from relayd_sync.links.link import Link
from relayd_sync.links.state import EngineState
from relayd_sync.replication import frames, queries
from relayd_sync.replication.queries import EventPage
from relayd_sync.storage.async_store import AsyncStore
from relayd_sync.storage.log import Log

_FEW_EVENTS = 4
_KEPT_PAGES = 4


class LogTail:
    """The tail reads each new page of the log once, for all the feeds that are keeping up."""

    def __init__(self, store: AsyncStore[Log]) -> None:
        self._store = store
        self._pages: dict[int, asyncio.Future[EventPage]] = {}  # by the position before each
        self._read_at = -1  # They are good until the store changes.
        self._end: int | None = None  # where the feeds have got to
        store.prefetch = self._prefetch

    async def wait(self, pos: int) -> EventPage:
        if self._read_at != self._store.changed.count:
            self._pages, self._read_at = {}, self._store.changed.count
        if (reading := self._pages.get(pos)) is None:
            if len(self._pages) == _KEPT_PAGES:
                del self._pages[next(iter(self._pages))]
            job = self._store.read(lambda log: queries.page_after(log, pos))
            reading = self._pages[pos] = asyncio.ensure_future(job)
        page = await asyncio.shield(reading)
        self._end = page.end
        return page

    def _prefetch(self, log: Log) -> Callable[[], None] | None:
        """Have a small commit's page ready, so that it is pushed before its sender is answered."""
        pos = self._end
        if pos is None or not 0 < log.last_pos() - pos <= _FEW_EVENTS:
            return None
        page = queries.page_after(log, pos)

        def offer() -> None:
            ready = asyncio.get_running_loop().create_future()
            ready.set_result(page)
            self._pages, self._read_at = {pos: ready}, self._store.changed.count

        return offer


async def feed(state: EngineState, tail: LogTail, link: Link) -> AsyncIterator[bytes]:
    """Only a position is kept per peer, so one that does not read costs no memory."""
    core, changed = state.core, state.store.changed
    pos = await state.store.read(lambda log: log.last_pos())
    read_at = -1
    yield frames.encode(frames.Hello(state.version, frames.CAPABILITY))
    while True:
        seen = link.outgoing_ready.count
        out = link.take_signals()
        if read_at != changed.count or pos < core.snapshot.pos:
            read_at = changed.count
            page = await tail.wait(pos)
            pos = page.end
            if page.more:
                read_at = -1
            out += queries.pushes(page, link.peer, core, link.number)
            del page  # or each idle link would keep one in memory
        # A clock must not run ahead of the pushes, or the peer would fetch what is on its way.
        if pos >= core.snapshot.pos:
            out += b"".join(map(frames.encode, core.announcements(link.number, time.monotonic())))
        if out:
            yield out
        elif read_at == changed.count:
            due_at = core.announcements_due_at(link.number)
            await link.outgoing_ready.wait(seen, due_at and due_at - time.monotonic())

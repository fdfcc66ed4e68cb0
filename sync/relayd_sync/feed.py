"""The sending half of a link: the stream that answers a peer's `follow`."""

import asyncio
from collections.abc import AsyncIterator, Callable
from typing import TYPE_CHECKING

from relayd_sync import frames, outgoing
from relayd_sync.link import Link
from relayd_sync.log import Log
from relayd_sync.outgoing import Page
from relayd_sync.worker import Worker

if TYPE_CHECKING:
    from relayd_sync.engine import Engine

_FEW_EVENTS = 4


class Tail:
    """Reads each new page once for all the feeds that are keeping up."""

    def __init__(self, store: Worker[Log]) -> None:
        self._store = store
        self._latest: tuple[tuple[int, int], asyncio.Future[Page]] | None = None
        self._end: int | None = None  # where the feeds have got to
        store.look_ahead = self._look_ahead

    async def after(self, pos: int) -> Page:
        moment = (pos, self._store.changed.count)
        if self._latest is None or self._latest[0] != moment:
            reading = self._store.read(lambda log: outgoing.page_after(log, pos))
            self._latest = (moment, asyncio.ensure_future(reading))
        page = await asyncio.shield(self._latest[1])
        self._end = page.end
        return page

    def _look_ahead(self, log: Log) -> Callable[[], None] | None:
        """Have a small commit's page ready, so that it is pushed before its sender is answered."""
        pos = self._end
        if pos is None or not 0 < log.last_pos() - pos <= _FEW_EVENTS:
            return None
        page = outgoing.page_after(log, pos)

        def offer() -> None:
            ready = asyncio.get_running_loop().create_future()
            ready.set_result(page)
            self._latest = ((pos, self._store.changed.count), ready)

        return offer


async def feed(engine: "Engine", link: Link) -> AsyncIterator[bytes]:
    """Only a position is kept per peer, so one that does not read costs no memory."""
    core, changed = engine.core, engine.store.changed
    pos = await engine.store.read(lambda log: log.last_pos())
    read_at = -1
    yield frames.encode(frames.Hello(engine.version))
    while True:
        seen = link.news.count
        out = link.take_signals()
        if read_at != changed.count or pos < core.survey.pos:
            read_at = changed.count
            page = await engine.tail.after(pos)
            pos = page.end
            if page.more:
                read_at = -1
            for batch in outgoing.pushes(page, link.peer, core, link.number):
                out += frames.encode(batch)
        # A clock must not run ahead of the pushes, or the peer would fetch what is on its way.
        if pos >= core.survey.pos:
            out += b"".join(map(frames.encode, core.announcements(link.number)))
        if out:
            yield out
        elif read_at == changed.count:
            await link.news.after(seen)

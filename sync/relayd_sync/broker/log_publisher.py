"""This module puts on the broker each event that it lacks, from one node and not from all."""

from contextlib import closing

from relayd_sync.broker.coverage import LogPage, uncovered_page
from relayd_sync.broker.log_messages import Checkpoint, LogBatch
from relayd_sync.broker.log_stream import LogStream
from relayd_sync.storage.clock import Clock
from relayd_sync.storage.events import author_of
from relayd_sync.storage.log import Log

_SCANNED_AT_ONCE = 5000


class LogPublisher:
    """A new event is published by its author or its author's gateway, and any other in a turn."""

    def __init__(self, stream: LogStream) -> None:
        self._stream, self._progress = stream, stream.progress

    async def publish_new(self) -> None:
        stream, progress = self._stream, self._progress
        has_more = True
        while has_more:
            async with stream.lock:
                page, end, has_more = await stream.store.read(self._new_page)
                progress.anchor = max(progress.anchor, end)
                if page.events:
                    await stream.publish(LogBatch(page.events), page.spans)
                progress.scanned_pos = max(progress.scanned_pos, end[0])

    async def owes(self, through_pos: int) -> bool:
        """Whether the broker lacks any event of this node's log, up to that position."""
        async with self._stream.lock:
            return bool((await self._owed_page(through_pos, 0)).events)

    async def publish_owed(self, through_pos: int) -> bool:
        """Publish one batch in this node's turn. Return whether there was one."""
        stream = self._stream
        async with stream.lock:
            page = await self._owed_page(through_pos, stream.batch_bytes)
            if page.events:
                await stream.publish(LogBatch(page.events, in_turn=True), page.spans)
                self._progress.gateways |= dict.fromkeys(page.authors, stream.me)
        return bool(page.events)

    async def publish_checkpoint(self) -> None:
        """Only the last node that published sends one, so an idle team sends none."""
        stream, progress = self._stream, self._progress

        def covered_clock(log: Log) -> Clock | None:
            with log.db.snapshot():
                gaps = progress.coverage.gaps(log.branches(stream.team))
                return None if any(gaps) else log.clock(stream.team)

        async with stream.lock:
            if progress.owes_checkpoint and (clock := await stream.store.read(covered_clock)):
                await stream.publish(Checkpoint(clock))
                progress.owes_checkpoint = False

    async def _owed_page(self, through_pos: int, limit: int) -> LogPage:
        team, coverage = self._stream.team, self._progress.coverage
        return await self._stream.store.read(
            lambda log: uncovered_page(log, team, coverage, through_pos, limit)
        )

    def _new_page(self, log: Log) -> tuple[LogPage, tuple[int, bytes], bool]:
        """Return the page, the last event that was looked at, and whether more may follow."""
        stream, progress = self._stream, self._progress
        page, end = LogPage(), (0, b"")
        query = (
            "SELECT pos, id, team, stream, branch, seq FROM events"
            " CROSS JOIN branches ON number = branch WHERE pos > ? ORDER BY pos"
        )
        with (
            log.db.snapshot(),
            closing(log.db.connection.execute(query, (progress.scanned_pos,))) as rows,
        ):
            for count, (pos, event_id, team, stream_id, branch, seq) in enumerate(rows):
                if count == _SCANNED_AT_ONCE:
                    return page, end, True
                author = author_of(stream_id)
                is_ours = stream.me in (author, progress.gateways.get(author))
                if team == stream.team and is_ours and not progress.coverage.has(branch, seq):
                    raw = log.db.value("SELECT raw FROM events WHERE pos = ?", pos)
                    if not page.fits(raw, stream.batch_bytes):
                        return page, end, True
                    page.add(branch, seq, raw)
                end = pos, event_id
        return page, end, False

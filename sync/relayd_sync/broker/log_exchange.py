"""This module keeps a team's log level with its stream on the broker.

Every node reads the whole stream, so each knows which events the broker has carried. Whatever
else a node holds, it owes. A wipe, or another node's repair request, makes events owed again, and
that one rule gives the first upload, the gateways, repair and a late joiner's history.
"""

import asyncio
import time
from contextlib import suppress

import msgspec

from relayd_sync.broker.connection import BrokerConnection
from relayd_sync.broker.errors import BrokerDown, BrokerFull
from relayd_sync.broker.log_progress import (
    LogProgress,
    fresh_progress,
    progress_path,
    saved_progress,
)
from relayd_sync.broker.log_reader import LogReader
from relayd_sync.broker.log_retention import MAX_AGE_S, is_another_stream, report_wipe, was_emptied
from relayd_sync.broker.log_stream import LogStream
from relayd_sync.broker.log_upkeep import LogUpkeep, StartAgain
from relayd_sync.broker.names import BrokerNames
from relayd_sync.broker.session import BrokerSession
from relayd_sync.broker.stream_info import StreamState
from relayd_sync.broker.team_keys import TeamKeys
from relayd_sync.storage.async_store import Notifier
from relayd_sync.util.cache_files import write_cache

_CHECK_S = 30.0  # A reader is not told when messages are deleted.
_FULL_RETRY_S = 2.0
_SHOW_UNFINISHED_S = 10.0
_CONNECTIONS_PER_FLUSH = 3  # A wipe shows itself by ending a connection.


class LogExchange:
    """This part of a session publishes the team's events, and stores those of others."""

    def __init__(self, session: BrokerSession) -> None:
        self._session = session
        self._progress: LogProgress | None = None
        self._path, self._saved = "", b""
        self._woken = Notifier()
        self._flush_asked = Notifier()
        self._flushes_done = 0

    async def flush(self) -> None:
        """Wait until the broker has what it can take, and this node has read all that it holds."""
        session = self._session
        self._flush_asked.notify()
        number = self._flush_asked.count
        self._woken.notify()
        for _ in range(_CONNECTIONS_PER_FLUSH):
            if self._flushes_done >= number or not (connection := await session.connect_now()):
                return
            while self._flushes_done < number and session.connection is connection:
                await session.changed.wait(session.changed.count)
        if self._flushes_done < number and session.report.state == "wiped":
            error = BrokerDown("The broker keeps losing this team's streams.")
            session.report_trouble("log unfinished", error, _SHOW_UNFINISHED_S)

    async def run(self, connection: BrokerConnection) -> None:
        store, team = self._session.store, self._session.team
        if self._progress is None:
            self._path = await store.read(lambda log: progress_path(log, team))
            self._progress = await store.read(lambda log: saved_progress(log, team))
        store.changed.listeners.add(self._woken.notify)
        self._session.part(TeamKeys).changed.listeners.add(self._woken.notify)
        try:
            while True:  # It goes round once more for each wipe.
                await self._follow_stream(connection, *await self._attach(connection))
        finally:
            store.changed.listeners.discard(self._woken.notify)
            self._session.report.is_level = False
            self._save()

    async def _attach(self, connection: BrokerConnection) -> tuple[LogProgress, StreamState]:
        session, progress, names = self._session, self._progress, BrokerNames(self._session.team)
        assert progress
        name = names.stream("log")
        state = await connection.ensure_stream(name, [names.subject("log")], max_age_s=MAX_AGE_S)
        if await is_another_stream(connection, name, state, progress) or await was_emptied(
            connection, name, state, progress, progress.read_seq
        ):
            if progress.read_seq and set(progress.urls) & set(session.setting.urls):
                report_wipe(session)
            progress = self._progress = await session.store.read(fresh_progress)
        progress.urls, progress.created = session.setting.urls, state.created
        return progress, state

    async def _follow_stream(
        self, connection: BrokerConnection, progress: LogProgress, state: StreamState
    ) -> None:
        session = self._session
        stream = LogStream(session, connection, progress)
        roster = await session.store.read(lambda log: log.roster_state(session.team, None))
        reader = LogReader(stream, roster)
        upkeep, caught_up = LogUpkeep(stream, reader), asyncio.Event()
        stream.advanced.listeners.add(self._woken.notify)
        jobs = (
            reader.follow(),
            self._publish(upkeep, caught_up),
            self._tend(upkeep, state, caught_up),
        )
        tasks = [asyncio.create_task(job) for job in jobs]
        try:
            done, _ = await asyncio.wait(tasks, return_when=asyncio.FIRST_COMPLETED)
        finally:
            for task in tasks:
                task.cancel()
            # An acknowledgement proves nothing, so these count only once they are read back.
            for sent in stream.sent.values():
                progress.coverage.remove(sent.spans)
            await asyncio.gather(*tasks, return_exceptions=True)
        with suppress(StartAgain):
            done.pop().result()

    async def _publish(self, upkeep: LogUpkeep, caught_up: asyncio.Event) -> None:
        # A removal that was made while this node slept must be known before it seals anything.
        await caught_up.wait()
        changed = self._session.store.changed
        while True:
            seen = changed.count
            try:
                await upkeep.publisher.publish_new()
            except BrokerFull:  # The upkeep meets it too, and reports it.
                await asyncio.sleep(_FULL_RETRY_S)
            else:
                await changed.wait(seen)

    async def _tend(self, upkeep: LogUpkeep, state: StreamState, caught_up: asyncio.Event) -> None:
        await upkeep.catch_up(state)
        caught_up.set()
        self._session.note_log_read()
        check_at = time.monotonic() + _CHECK_S
        while True:
            seen, asked = self._woken.count, self._flush_asked.count
            is_flush, is_check = asked > self._flushes_done, time.monotonic() >= check_at
            pause_s, is_settled = upkeep.pause_s(), False
            try:
                if is_flush:
                    await upkeep.flush()
                else:
                    is_settled = await upkeep.step(checking=is_check)
                self._session.clear_trouble("log full")
            except BrokerFull as error:
                self._session.report_trouble("log full", error)
                upkeep.set_level(False)
                pause_s = _FULL_RETRY_S
            if is_flush or is_check:
                check_at = time.monotonic() + _CHECK_S
                self._save()
                self._flushes_done = asked
                self._session.changed.notify()
            if is_settled:
                await self._woken.wait(seen, check_at - time.monotonic())
            await self._flush_asked.wait(asked, pause_s)

    def _save(self) -> None:
        packed = msgspec.msgpack.encode(self._progress)
        if packed != self._saved and write_cache(self._path, packed):
            self._saved = packed

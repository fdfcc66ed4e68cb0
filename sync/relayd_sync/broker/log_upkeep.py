"""This module does the log stream's work that can wait: turns, repair, erasing and checks."""

import math
import random
import time

from relayd_sync.broker.errors import BrokerFull, BrokerLying
from relayd_sync.broker.log_erasing import sweep, unswept
from relayd_sync.broker.log_messages import Turn
from relayd_sync.broker.log_publisher import LogPublisher
from relayd_sync.broker.log_reader import LogReader
from relayd_sync.broker.log_repair import RepairRequester
from relayd_sync.broker.log_retention import report_wipe, should_have_kept, was_emptied
from relayd_sync.broker.log_stream import LogStream
from relayd_sync.broker.stream_info import StreamState

_PAUSE_S = 0.5
_SPREAD_S_PER_MEMBER = 0.03  # Nodes look at different times, so that few ask for the same turn.
_MAX_SPREAD_S = 5.0
_STALL_S = 0.5
_WITHHELD_S = 20.0
_ANSWER_S = 2.5  # how long a `sync` gives a node that is awake to answer its request
_UNLEVEL_S = 3.0
_READ_ALL_EVERY_S = 600.0  # An idle node should seldom write its progress.
_SPOILED_S = 5.0  # the rest after a turn whose messages the broker lost or altered


class StartAgain(Exception):
    """The stream is not the one that was being read."""


class LogUpkeep:
    """One task calls this, while the reader runs in another."""

    def __init__(self, stream: LogStream, reader: LogReader) -> None:
        self.publisher = LogPublisher(stream)
        self._stream, self._reader, self._progress = stream, reader, stream.progress
        self._requester = RepairRequester(stream, reader)
        # Another gateway has had one pause to publish the events up to here.
        self._overdue_pos = stream.progress.scanned_pos
        self._unlevel_since = time.monotonic()
        self._no_turn_until = 0.0
        self._erasers: dict[bytes, bytes] = {}

    def pause_s(self) -> float:
        spread = min(_SPREAD_S_PER_MEMBER * len(self._reader.roster.members), _MAX_SPREAD_S)
        return _PAUSE_S + random.uniform(0, spread)

    def set_level(self, is_level: bool) -> None:
        session = self._stream.session
        if session.report.is_level != is_level:
            session.report.is_level = is_level
            session.engine.schedule_step()

    async def catch_up(self, state: StreamState) -> None:
        stream = self._stream
        if not state.messages:
            async with stream.lock:
                self._reader.skip_to(state.last_seq)
        await self._read_to(state.last_seq)
        await self._reader.retry_postponed()

    async def step(self, *, checking: bool = False, at_once: bool = False) -> bool:
        """Return whether nothing is left that time alone would bring about."""
        try:
            return await self._step(checking, at_once)
        except BrokerFull:
            await self._sweep()  # Deleting needs no room.
            raise

    async def _step(self, checking: bool, at_once: bool) -> bool:
        stream, progress, reader = self._stream, self._progress, self._reader
        async with stream.lock:
            await reader.read_roster()
        await reader.retry_postponed()
        await self.publisher.publish_new()
        if checking or progress.gaps:
            await self._check()
        scanned = progress.scanned_pos
        await self._repair(scanned if at_once else self._overdue_pos)
        self._overdue_pos = scanned
        if await self._sweep():
            await self._repair(scanned)
        await self._requester.ask_if_due(at_once=at_once)
        if checking:
            await self.publisher.publish_checkpoint()
        owes = await self.publisher.owes(progress.scanned_pos)
        is_level = not (owes or self._requester.is_lacking or self._requester.has_news)
        self._report_level(is_level, at_once)
        is_slowed = any(why.limited is not None for why in progress.postponed.values())
        is_due = owes or is_slowed or self._requester.has_news or progress.gaps
        return not (is_due or self._is_late_to_report())

    async def flush(self) -> None:
        stream, progress = self._stream, self._progress
        await self._check()
        through_pos = 0
        while True:
            asked_at = progress.asked_at
            await self.step(at_once=True)
            through_pos = through_pos or progress.scanned_pos
            await self._read_to(stream.last_sent_seq)
            if progress.asked_at != asked_at and self._may_be_answered():
                await stream.advanced.wait(stream.advanced.count, _ANSWER_S)
            elif self._reader.turn_holder or await self._needs_turn(through_pos):
                await stream.advanced.wait(stream.advanced.count, _STALL_S)
            else:
                break
        await stream.store.settled()  # What has just arrived is answered with receipts.
        await self.publisher.publish_new()
        await self._read_to(stream.last_sent_seq)
        await self.publisher.publish_checkpoint()
        await self._read_to(stream.last_sent_seq)

    async def _needs_turn(self, through_pos: int) -> bool:
        is_member = self._stream.me in self._reader.roster.members
        return is_member and await self.publisher.owes(through_pos)

    async def _sweep(self) -> bool:
        if erased := await unswept(self._stream, self._erasers):
            await sweep(self._stream, erased)
        return bool(erased)

    def _may_be_answered(self) -> bool:
        return len(self._reader.roster.members) > 1 or bool(self._reader.roster.inviter)

    async def _check(self) -> None:
        stream, progress = self._stream, self._progress
        # A deletion is announced first, so `state` takes in the notice for any of these gaps.
        read, gaps = progress.read_seq, list(progress.gaps)
        now, state = time.time(), await stream.connection.stream_state(stream.name)
        if state.created != progress.created or await was_emptied(
            stream.connection, stream.name, state, progress, read
        ):
            raise StartAgain
        await self.catch_up(state)
        async with stream.lock:
            self._reader.forget_expired(state.first_seq)
        for first in gaps:
            if not progress.gaps.pop(first, None):
                continue
            if state.messages and first > state.first_seq:
                stream.session.report_lie("has withheld messages")
            elif progress.read_all_at and should_have_kept(state, progress.read_all_at):
                report_wipe(stream.session)
        if not progress.gaps and abs(now - progress.read_all_at) > _READ_ALL_EVERY_S:
            progress.read_all_at = now

    async def _read_to(self, seq: int) -> None:
        stream, progress = self._stream, self._progress
        moved_at, was_missing = time.monotonic(), False
        while (read := progress.read_seq) < seq:
            await stream.advanced.wait(stream.advanced.count, _STALL_S)
            if progress.read_seq != read or stream.lock.locked():
                moved_at, was_missing = time.monotonic(), False
            elif await stream.connection.message(stream.name, seq) is None:
                if was_missing:
                    async with stream.lock:
                        self._reader.skip_to(seq)
                was_missing = True
            elif time.monotonic() > moved_at + _WITHHELD_S:
                raise BrokerLying("The broker holds messages that it does not deliver.")

    async def _repair(self, through_pos: int) -> None:
        stream, reader = self._stream, self._reader
        if reader.turn_holder not in (None, stream.me) or stream.me not in reader.roster.members:
            return
        if not await self.publisher.owes(through_pos):
            if reader.turn_holder:  # It was this node's, on an earlier connection.
                await self._announce(Turn(is_over=True))
            return
        if time.monotonic() < self._no_turn_until:
            return
        began = await self._announce(Turn())
        if reader.turn_holder != stream.me:
            if self._progress.lost_seq >= began:
                self._no_turn_until = time.monotonic() + _SPOILED_S
            return
        while self._progress.lost_seq <= began and await self.publisher.publish_owed(through_pos):
            pass
        await self._announce(Turn(is_over=True))
        if self._progress.lost_seq > began:
            self._no_turn_until = time.monotonic() + _SPOILED_S

    async def _announce(self, turn: Turn) -> int:
        async with self._stream.lock:
            seq = await self._stream.publish(turn)
        await self._read_to(seq)
        return seq

    def _report_level(self, is_level: bool, at_once: bool) -> None:
        now = time.monotonic()
        if is_level:
            self._unlevel_since = math.inf
        elif self._unlevel_since == math.inf:
            self._unlevel_since = now
        if is_level or at_once or now >= self._unlevel_since + _UNLEVEL_S:
            self.set_level(is_level)

    def _is_late_to_report(self) -> bool:
        return self._stream.session.report.is_level and self._unlevel_since != math.inf

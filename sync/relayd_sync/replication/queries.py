"""This module reads the log for peers: what this node holds, what one lacks, and what is new."""

import heapq
import math
from collections.abc import Iterable, Iterator
from contextlib import closing, suppress

import msgspec

from relayd_sync.replication import frames
from relayd_sync.replication.core import Replicator, StoreSnapshot, TeamSnapshot
from relayd_sync.replication.frames import EventBatch
from relayd_sync.storage.clock import Clock, Tip
from relayd_sync.storage.events import author_of, decode, id_of, is_stub
from relayd_sync.storage.log import Log

PAGE_EVENTS = 1000
PAGE_BYTES = 1024 * 1024


def take_snapshot(
    log: Log, unconfirmed: Iterable[tuple[bytes, Tip]], earlier: StoreSnapshot | None = None
) -> StoreSnapshot:
    """Only the branches that have grown since `earlier` are read."""
    with log.db.snapshot():
        id_at, pos = "SELECT id FROM events WHERE pos = ?", log.last_pos()
        # Leaving a team deletes its events, and their positions may be used again.
        if earlier is None or log.db.value(id_at, earlier.pos) != earlier.last_id:
            earlier = StoreSnapshot()
        teams = {
            team: _team_snapshot(log, team, keys, earlier.teams.get(team), earlier.pos)
            for team, keys in log.readers().items()
        }
        held = {(team, tip): log.place(team, tip.id) is not None for team, tip in unconfirmed}
        return StoreSnapshot(pos, teams, held, log.db.value(id_at, pos))


def _team_snapshot(
    log: Log, team: bytes, readers: frozenset[bytes], earlier: TeamSnapshot | None, pos: int
) -> TeamSnapshot:
    if earlier is not None:
        query = (
            "SELECT number, stream, tip_seq, tip_id FROM branches WHERE team = ? AND tip_pos > ?"
        )
        grown = {number: Tip(*tip) for number, *tip in log.db.rows(query, team, pos)}
        clock, branches = earlier.clock, earlier.branches
        if grown:
            passed = {branches[number] for number in grown if number in branches}
            clock, branches = Clock((clock.tips - passed).union(grown.values())), branches | grown
        if len(branches) == log.db.value("SELECT count(*) FROM branches WHERE team = ?", team):
            readers = earlier.readers if readers == earlier.readers else readers
            return TeamSnapshot(clock, readers, branches)
    branches = {number: branch.tip for number, branch in log.branches(team).items()}
    return TeamSnapshot(Clock(frozenset(branches.values())), readers, branches)


def missing_tips(log: Log, team: bytes, tips: Iterable[Tip]) -> list[Tip]:
    with log.db.snapshot():
        return [tip for tip in tips if log.place(team, tip.id) is None]


def sample_held_ids(log: Log, team: bytes, wanted: Iterable[Tip]) -> list[bytes]:
    """What we hold of these streams: each tip, and ever sparser events to locate a fork by."""
    streams = {tip.stream for tip in wanted}
    found = []
    with log.db.snapshot():
        for branch in log.branches(team).values():
            if branch.stream in streams:
                for power in range((branch.tip_seq - branch.base_seq).bit_length()):
                    found += log.db.column(
                        "SELECT id FROM events WHERE branch = ? AND seq = ?",
                        branch.number,
                        branch.tip_seq + 1 - 2**power,
                    )
    return found


class Backlog:
    """A backlog is the events that lead from `have` to `want` in their streams, parents first.

    It keeps no connection, since each batch may be read on another one.
    """

    def __init__(self, log: Log, team: bytes, want: list[bytes], have: list[bytes]) -> None:
        self._team = team
        self._heads: list[tuple[int, int, int]] = []  # a heap of each branch's next event
        with log.db.snapshot():
            self._last, held = log.ancestry(team, want), log.ancestry(team, have)
            for branch in self._last:
                self._advance(log, branch, held.get(branch, 0))

    def next_batch(self, log: Log) -> EventBatch | None:
        page: list[bytes] = []
        size = 0
        with log.db.snapshot():
            while self._heads and len(page) < PAGE_EVENTS and size < PAGE_BYTES:
                _, branch, first = heapq.heappop(self._heads)
                rival = self._heads[0][0] if self._heads else math.inf
                query = (
                    "SELECT pos, seq, raw FROM events WHERE branch = ? AND seq BETWEEN ? AND ?"
                    " ORDER BY seq"
                )
                span = (branch, first, self._last[branch])
                with closing(log.db.connection.execute(query, span)) as rows:
                    for pos, seq, raw in rows:
                        if pos > rival or len(page) == PAGE_EVENTS or size >= PAGE_BYTES:
                            heapq.heappush(self._heads, (pos, branch, seq))
                            break
                        page.append(raw)
                        size += len(raw)
        return EventBatch(self._team, page) if page else None

    def _advance(self, log: Log, branch: int, after: int) -> None:
        if head := log.db.row(
            "SELECT pos, branch, seq FROM events WHERE branch = ? AND seq > ? AND seq <= ?"
            " ORDER BY seq LIMIT 1",
            *(branch, after, self._last[branch]),
        ):
            heapq.heappush(self._heads, head)


def backlog(log: Log, team: bytes, want: list[bytes], have: list[bytes]) -> Iterator[EventBatch]:
    """A whole backlog, for a caller that has the connection to itself."""
    pending = Backlog(log, team, want, have)
    return iter(lambda: pending.next_batch(log), None)


class Push(msgspec.Struct):
    """A push is an encoded batch, with the last event that it has of each stream."""

    frame: bytes
    tips: list[Tip]


class EventPage(msgspec.Struct):
    """A page has new events and the rosters of the same moment, so a removal acts at once."""

    end: int
    more: bool = False
    events: dict[bytes, list[tuple[bytes, bytes]]] = {}  # team: [(author, raw)]
    readers: dict[bytes, frozenset[bytes]] = {}
    authors: dict[bytes, set[bytes]] = {}  # by team
    encoded: dict[tuple[bytes, frozenset[bytes]], Push] = {}  # by team and authors, for all links


def page_after(log: Log, pos: int) -> EventPage:
    page = EventPage(pos)
    size = 0
    query = (
        "SELECT pos, team, stream, raw FROM events CROSS JOIN branches ON number = branch"
        " WHERE pos > ? ORDER BY pos"
    )
    with log.db.snapshot(), closing(log.db.connection.execute(query, (pos,))) as rows:
        for count, (page.end, team, stream, raw) in enumerate(rows, 1):
            if not is_stub(raw):  # a stub is only fetched, by a peer that says it can take one
                page.events.setdefault(team, []).append((author_of(stream), raw))
                page.authors.setdefault(team, set()).add(author_of(stream))
            size += len(raw)
            if count == PAGE_EVENTS or size >= PAGE_BYTES:
                page.more = True
                break
        if page.events:
            page.readers = log.readers()
    return page


def pushes(page: EventPage, peer: bytes, core: Replicator, link: int) -> bytes:
    """The frames to push on this link. The core counts them as sent."""
    out = b""
    for team, written in page.events.items():
        authors = core.wants(link, team) & page.authors[team]
        if authors and peer in page.readers.get(team, ()):
            if (push := page.encoded.get((team, authors))) is None:
                batch = EventBatch(team, [raw for author, raw in written if author in authors])
                push = page.encoded[team, authors] = Push(frames.encode(batch), tips_of(batch))
            core.on_push_sent(link, team, push.tips)
            out += push.frame
    return out


def tips_of(batch: EventBatch) -> list[Tip]:
    """The last event of each stream in a batch, unchecked. Storing it finds any fault."""
    last: dict[bytes, tuple[int, bytes]] = {}
    with suppress(ValueError, RecursionError):
        for raw in batch.events:
            event = decode(raw)
            last[event.stream] = (event.seq, raw)
    return [Tip(stream, seq, id_of(raw)) for stream, (seq, raw) in last.items()]

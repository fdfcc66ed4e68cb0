"""Reading the log for peers: what we hold, what one of them lacks, and what was just written."""

import heapq
from collections.abc import Iterable, Iterator
from contextlib import closing

import msgspec

from relayd_sync.clock import Tip
from relayd_sync.core import Replicator, Survey, TeamState
from relayd_sync.events import author_of
from relayd_sync.frames import Batch
from relayd_sync.log import Log

PAGE_EVENTS = 1000
PAGE_BYTES = 1024 * 1024


def survey(log: Log, doubtful: Iterable[tuple[bytes, Tip]]) -> Survey:
    with log.db.snapshot():
        teams = {team: TeamState(log.clock(team), keys) for team, keys in log.readers().items()}
        held = {(team, tip): log.place(team, tip.id) is not None for team, tip in doubtful}
        return Survey(log.last_pos(), teams, held)


def lacking(log: Log, team: bytes, tips: Iterable[Tip]) -> list[Tip]:
    with log.db.snapshot():
        return [tip for tip in tips if log.place(team, tip.id) is None]


def landmarks(log: Log, team: bytes, wanted: Iterable[Tip]) -> list[bytes]:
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


def backlog(log: Log, team: bytes, want: list[bytes], have: list[bytes]) -> Iterator[Batch]:
    """The events that lead from `have` to `want` in their streams, parents first."""
    with log.db.snapshot():
        last, held = log.ancestry(team, want), log.ancestry(team, have)
    runs = [_positions(log, branch, held.get(branch, 0), seq) for branch, seq in last.items()]
    page: list[bytes] = []
    size = 0
    for pos in heapq.merge(*runs):
        page.append(log.db.value("SELECT raw FROM events WHERE pos = ?", pos))
        size += len(page[-1])
        if len(page) == PAGE_EVENTS or size >= PAGE_BYTES:
            yield Batch(team, page)
            page, size = [], 0
    if page:
        yield Batch(team, page)


def _positions(log: Log, branch: int, after: int, last: int) -> Iterator[int]:
    while rows := log.db.rows(
        "SELECT seq, pos FROM events WHERE branch = ? AND seq > ? AND seq <= ?"
        " ORDER BY seq LIMIT ?",
        branch,
        after,
        last,
        PAGE_EVENTS,
    ):
        after = rows[-1][0]
        yield from (pos for _, pos in rows)


class Page(msgspec.Struct):
    """New events, with the rosters of the same moment, so that a removal takes effect at once."""

    end: int
    more: bool = False
    events: dict[bytes, list[tuple[bytes, bytes]]] = {}  # team: [(author, raw)]
    readers: dict[bytes, frozenset[bytes]] = {}


def page_after(log: Log, pos: int) -> Page:
    page = Page(pos)
    size = 0
    query = (
        "SELECT pos, team, stream, raw FROM events CROSS JOIN branches ON number = branch"
        " WHERE pos > ? ORDER BY pos"
    )
    with log.db.snapshot(), closing(log.db.connection.execute(query, (pos,))) as rows:
        for count, (page.end, team, stream, raw) in enumerate(rows, 1):
            page.events.setdefault(team, []).append((author_of(stream), raw))
            size += len(raw)
            if count == PAGE_EVENTS or size >= PAGE_BYTES:
                page.more = True
                break
        if page.events:
            page.readers = log.readers()
    return page


def pushes(page: Page, peer: bytes, core: Replicator, link: int) -> Iterator[Batch]:
    for team, written in page.events.items():
        wanted = core.wants(link, team) if peer in page.readers.get(team, ()) else ()
        if raws := [raw for author, raw in written if author in wanted]:
            yield Batch(team, raws)

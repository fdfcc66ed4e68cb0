"""This module records which of a node's events the broker is known to carry."""

import heapq
from collections.abc import Iterable, Iterator, Mapping

import msgspec

from relayd_sync.storage.branches import Branch
from relayd_sync.storage.clock import Clock
from relayd_sync.storage.events import author_of
from relayd_sync.storage.log import Log

PAGE_EVENTS = 1000

Span = tuple[int, int, int]  # a branch, and the first and last of a run of its sequence numbers


class Coverage(msgspec.Struct):
    """This holds runs and not heights, since a repair fills in events below newer ones."""

    runs: dict[int, list[tuple[int, int]]] = {}  # by branch, sorted and apart

    def add(self, spans: Iterable[Span]) -> None:
        for branch, first, last in spans:
            kept = []
            for low, high in self.runs.get(branch, ()):
                if high + 1 < first or last + 1 < low:
                    kept.append((low, high))
                else:
                    first, last = min(first, low), max(last, high)
            self.runs[branch] = sorted([*kept, (first, last)])

    def remove(self, spans: Iterable[Span]) -> None:
        for branch, first, last in spans:
            self.runs[branch] = [
                run
                for low, high in self.runs.get(branch, ())
                for run in ((low, min(high, first - 1)), (max(low, last + 1), high))
                if run[0] <= run[1]
            ]

    def has(self, branch: int, seq: int) -> bool:
        return any(low <= seq <= high for low, high in self.runs.get(branch, ()))

    def gaps(self, branches: Mapping[int, Branch]) -> Iterator[Span]:
        for number, branch in branches.items():
            first = branch.base_seq + 1
            for low, high in self.runs.get(number, ()):
                if first < low:
                    yield number, first, low - 1
                first = max(first, high + 1)
            if first <= branch.tip_seq:
                yield number, first, branch.tip_seq


class LogPage(msgspec.Struct):
    """A page is the events of one message, parents first, and where they lie in the log."""

    events: list[bytes] = []
    spans: list[Span] = []
    authors: set[bytes] = set()
    size: int = 0

    def fits(self, raw: bytes, limit: int) -> bool:
        """An event past the limit gets a page of its own."""
        return not self.events or (len(self.events) < PAGE_EVENTS and self.size + len(raw) <= limit)

    def add(self, branch: int, seq: int, raw: bytes) -> None:
        self.events.append(raw)
        self.spans.append((branch, seq, seq))
        self.size += len(raw) + 5  # MessagePack puts a type and a length before each.


def uncovered_page(log: Log, team: bytes, coverage: Coverage, through: int, limit: int) -> LogPage:
    """The oldest events that the broker lacks, up to a position in the log."""
    page = LogPage()
    heads: list[tuple[int, Span]] = []

    def advance(branch: int, seq: int, last: int) -> None:
        if seq <= last:
            pos = log.db.value("SELECT pos FROM events WHERE branch = ? AND seq = ?", branch, seq)
            if pos is not None and pos <= through:
                heapq.heappush(heads, (pos, (branch, seq, last)))

    with log.db.snapshot():
        branches = log.branches(team)
        for span in coverage.gaps(branches):
            advance(*span)
        while heads:
            pos, (branch, seq, last) = heapq.heappop(heads)
            raw = log.db.value("SELECT raw FROM events WHERE pos = ?", pos)
            if not page.fits(raw, limit):
                break
            page.add(branch, seq, raw)
            page.authors.add(author_of(branches[branch].stream))
            advance(branch, seq + 1, last)
    return page


def spans_within(log: Log, team: bytes, clock: Clock) -> list[Span]:
    """This node's events that lead up to those tips of a clock that it holds."""
    reached = log.ancestry(team, (tip.id for tip in clock.tips))
    return [(branch, 1, seq) for branch, seq in reached.items()]


def spans_beyond(log: Log, team: bytes, clock: Clock) -> list[Span]:
    """This node's events that the owner of a clock lacks."""
    with log.db.snapshot():
        reached = log.ancestry(team, (tip.id for tip in clock.tips))
        # A tip that is not held is taken to continue its stream. If it is of a fork, the next
        # request shows that, since this node will hold the fork by then.
        ahead = Clock(frozenset(t for t in clock.tips if not log.place(team, t.id))).heights()
        spans = (
            (number, max(reached.get(number, 0), ahead.get(each.stream, 0)) + 1, each.tip_seq)
            for number, each in log.branches(team).items()
        )
        return [span for span in spans if span[1] <= span[2]]

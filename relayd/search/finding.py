"""This module runs a search. Nothing here marks anything read."""

import heapq
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, suppress

import apsw
import msgspec

from relayd.common.progress import Progress, no_progress
from relayd.mail.messages import Message, load, locate_in
from relayd.mail.rendering import headline
from relayd.search import index_query, snippets
from relayd.search.criteria import LabelFilter, SearchCriteria
from relayd.search.documents import label, read_document
from relayd.search.index import CORRUPTION_ERRORS, IndexExtent, discard, open_index
from relayd.search.query import parse
from relayd.seats.caller import Actor
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.teams.directory import Team, team_names
from relayd_auth.errors import NotFound, RelaydError

_BATCH = 5000


class Hit(Message, kw_only=True):
    snippet: str
    highlights: list[tuple[int, int]]  # the start and end of each match, in the snippet


def format_hit(hit: Hit) -> str:
    """The snippet is quoted, so it cannot pass for another hit."""
    return f"{hit.team}  {headline(hit)}\n  > {hit.snippet}"


def without_body(hit: Hit) -> Hit:
    """For a caller that keeps many hits."""
    return msgspec.structs.replace(hit, body="")


def update_index(node: Node, progress: Progress = no_progress) -> None:
    """If the index cannot be written, a search reads the messages that it lacks."""
    for _ in range(2):  # a damaged one is gone by the second
        with suppress(apsw.Error), open_index(node) as index:
            first, last = (index.extent() or IndexExtent()).pos, node.last_pos()
            while 0 < (reached := index.extend(_BATCH)) < last:
                if last - first > _BATCH:
                    progress("Indexing mail", reached - first, last - first)
            return


def search(
    node: Node,
    teams: Sequence[Team],
    query: str,
    limit: int,
    *,
    reader: Actor | None = None,
    timezone: str | None = None,
    older_than: str | None = None,
    progress: Progress = no_progress,
) -> Iterator[Hit]:
    """Newest first; a limit of 0 is all. Refusals and indexing are over when this returns."""
    criteria = SearchCriteria(node, teams, parse(query), reader, timezone)
    if not teams:
        return iter(())
    if len(teams) < len(team_names(node)):
        criteria.labels.append(LabelFilter(frozenset(label("team", key=t.id) for t in teams), True))
    if criteria.only is None:
        update_index(node, progress)
    candidates = _candidates(node, criteria)
    if older_than is not None:
        candidates = _past(candidates, *_time_and_position(node, teams, older_than))
    return _hits(node, teams, criteria, candidates, limit)


def _time_and_position(node: Node, teams: Sequence[Team], message: str) -> tuple[int, int]:
    for team in teams:
        with suppress(NotFound):
            pos = locate_in(team, message).pos
            return node.db.value("SELECT hlc FROM messages WHERE pos = ?", pos), pos
    raise NotFound(f"There is no message {message!r} to go on from.", "Search from the start.")


def _past(candidates: Iterator[tuple[int, int]], hlc: int, edge: int) -> Iterator[tuple[int, int]]:
    """Those after the message at `edge`, which may itself have stopped matching."""
    for key, pos in candidates:
        if pos == edge:
            break
        if key < hlc:
            yield key, pos
            break
    yield from candidates


def _hits(
    node: Node,
    teams: Sequence[Team],
    criteria: SearchCriteria,
    candidates: Iterator[tuple[int, int]],
    limit: int,
) -> Iterator[Hit]:
    seats, count = {team.id: Seats(team) for team in teams}, 0
    phrases = [text.phrase for text in criteria.texts if text.wanted]
    query = "SELECT team, raw FROM messages JOIN events USING (pos) WHERE pos = ? AND NOT is_copy"
    for _, pos in candidates:
        row = criteria.passes_state_filters(pos) and node.db.row(query, pos)
        if row and row[0] in seats and criteria.matches(read_document(*row)):
            message = load(seats[row[0]], pos)
            line = snippets.snippet(message, phrases)
            found = snippets.highlights(line, phrases)
            yield Hit(**msgspec.structs.asdict(message), snippet=line, highlights=found)
            if (count := count + 1) == limit:
                return


def _candidates(node: Node, criteria: SearchCriteria) -> Iterator[tuple[int, int]]:
    newest_first = "SELECT hlc, pos FROM messages WHERE {} ORDER BY hlc DESC, pos DESC"
    if criteria.only is not None:
        among = newest_first.format("pos IN (SELECT value FROM json_each(?))")
        yield from node.db.rows(among, msgspec.json.encode(criteria.only).decode())
        return
    with ExitStack() as stack:
        extent = None
        with suppress(apsw.Error):
            index = stack.enter_context(open_index(node))
            extent = index.extent()
        unindexed = node.db.rows(newest_first.format("pos > ?"), extent.pos if extent else 0)
        indexed = index_query.candidates(index, extent, criteria) if extent else ()
        try:
            yield from heapq.merge(indexed, unindexed, reverse=True)
        except CORRUPTION_ERRORS:
            discard(node.home)
            raise RelaydError(
                "The search index was damaged, and has been removed. No mail is lost.",
                "Search again to rebuild it.",
            ) from None

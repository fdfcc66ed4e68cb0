"""This module asks the index which messages could match."""

from collections.abc import Iterable, Iterator

from relayd.search.criteria import SearchCriteria
from relayd.search.index import EVERY_MESSAGE, IndexExtent, SearchIndex, punctuation_labels

_PAGE = 64
_LONGEST_PAGE = 4096
_LARGEST_KEY = 2**63 - 1


def _any_of(labels: Iterable[str]) -> str:
    return "(" + " OR ".join(f'"{each}"' for each in labels) + ")"


def _expression(criteria: SearchCriteria) -> str:
    """Only words and labels go between its quotes, so a query is never FTS5 syntax."""
    parts: dict[bool, list[str]] = {True: [], False: []}
    for any_of, wanted in criteria.labels:
        parts[wanted].append(_any_of(any_of))
    for phrase, subject_only, wanted in criteria.texts:
        if phrase.words and (wanted or phrase.is_plain):
            parts[wanted].append(f'{"subject:" * subject_only}"{" ".join(phrase.words)}"')
        if wanted:
            parts[True] += (f'"{each}"' for each in punctuation_labels(phrase.text))
    required = " AND ".join(parts[True]) or f'"{EVERY_MESSAGE}"'
    return f"({required}) NOT ({' OR '.join(parts[False])})" if parts[False] else required


def candidates(
    index: SearchIndex, extent: IndexExtent, criteria: SearchCriteria
) -> Iterator[tuple[int, int]]:
    """Keys with positions, newest first. They are read in pages, so no lock spans the output."""
    expression, page = _expression(criteria), _PAGE
    lowest = criteria.since_ms * 1000 + extent.least_skew
    highest = min(criteria.until_ms * 1000 + extent.most_skew, _LARGEST_KEY)
    unread = criteria.unread if True in criteria.states else None
    while True:
        if unread:  # leap over mail that has been read
            if (latest := unread.latest(highest)) is None:
                return
            highest = min(highest, latest + extent.most_shift)
        rows = index.db.rows(
            "SELECT key, pos FROM words CROSS JOIN entries ON key = words.rowid"
            " WHERE words MATCH ? AND words.rowid BETWEEN ? AND ? AND pos <= ?"
            " AND sent_ms >= ? AND sent_ms < ? ORDER BY words.rowid DESC LIMIT ?",
            *(expression, lowest, highest, extent.pos),
            *(criteria.since_ms, criteria.until_ms, page),
        )
        yield from rows
        if len(rows) < page:
            return
        highest, page = rows[-1][0] - 1, page if unread else min(2 * page, _LONGEST_PAGE)

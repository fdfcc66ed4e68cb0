"""This module keeps the word index: a cache in a file of its own, so that keeping it never locks
the store.
"""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

import apsw

from relayd.common.home import Home
from relayd.search.documents import SearchDocument, label, read_document
from relayd.search.tokenizer import punctuation, space_separated
from relayd.store.node import STORE_VERSION, Node
from relayd.store.ordering import earliest_change
from relayd_sync.storage.database import Database

CORRUPTION_ERRORS = (apsw.CorruptError, apsw.NotADBError)
EVERY_MESSAGE = label("all")

_FORMAT = 2  # raise it when tables, labels or folding change
_VERSION = STORE_VERSION * 1000 + _FORMAT
_BATCH_BYTES = 4 * 1024 * 1024
_BUSY_TIMEOUT_MS = 5000

# A message's key is its time in display order, or just after if that is taken. So the index gives
# the newest first, imported mail too, and a span of dates is a span of keys.
_TABLES = f"""
DROP TABLE IF EXISTS words; DROP TABLE IF EXISTS entries; DROP TABLE IF EXISTS extent;
CREATE VIRTUAL TABLE words USING fts5(
    subject, summary, body, labels, content='', columnsize=0, tokenize='ascii'
);
CREATE TABLE entries (
    key INTEGER PRIMARY KEY, pos INTEGER NOT NULL, sent_ms INTEGER NOT NULL, hlc INTEGER NOT NULL
);
CREATE TABLE extent (pos, id, least_skew, most_skew, most_shift);
INSERT INTO extent VALUES (0, NULL, 0, 0, 0);
PRAGMA user_version={_VERSION};
"""


class IndexExtent(NamedTuple):
    """The extent says how far the index reaches, and gives the bounds of its keys."""

    pos: int = 0  # of the last message, with its id
    id: bytes | None = None
    least_skew: int = 0  # key less the time of sending; a wrong clock makes it large
    most_skew: int = 0
    most_shift: int = 0  # key less the time in display order


class _IndexRow(NamedTuple):
    hlc: int
    pos: int
    id: bytes
    sent_ms: int
    columns: tuple[str, ...]


def punctuation_labels(folded: str) -> set[str]:
    return {label("sign", piece) for piece in punctuation(folded)}


def _columns(document: SearchDocument) -> tuple[str, ...]:
    labels = (EVERY_MESSAGE, *document.labels, *punctuation_labels(" ".join(document.texts)))
    return (*map(space_separated, document.texts), " ".join(labels))


def discard(home: Home) -> None:
    for path in (f"{home.search_index}-journal", home.search_index):
        with suppress(FileNotFoundError):
            os.unlink(path)


class SearchIndex:
    def __init__(self, node: Node, db: Database) -> None:
        self.node, self.db = node, db

    def extent(self) -> IndexExtent | None:
        """None if it is new, or was made by another release or from another store."""
        if self.db.value("PRAGMA user_version") != _VERSION:
            return None
        extent = IndexExtent(*self.db.row("SELECT * FROM extent"))
        held = self.node.db.value("SELECT id FROM events WHERE pos = ?", extent.pos)
        return extent if held == extent.id else None

    def extend(self, most: int) -> int:
        """Add the next messages, and return the position reached; 0 if there were none."""
        if (extent := self.extent()) is None:
            with self.db.transaction():
                if self.extent() is None:
                    self.db.run(_TABLES)
            extent = IndexExtent()
        with self.node.db.snapshot():
            moved, rows = self._moved(extent), self._read(extent.pos, most)
            reread = {key: self._read(pos - 1, 1)[0] for key, pos in moved.items()}
        if not (moved or rows):
            return 0
        with self.db.transaction():
            if self.extent() == extent:  # or another process has just done the same
                again = [row for key, row in reread.items() if self._tombstone(key)]
                self._write(extent, again, rows)
        return rows[-1].pos if rows else 0

    def _moved(self, extent: IndexExtent) -> dict[int, int]:
        """By key, the positions of messages whose place in display order has changed."""
        since = earliest_change(self.node, extent.pos)
        entries = self.db.rows("SELECT key, pos, hlc FROM entries WHERE key >= ? AND pos", since)
        query = "SELECT hlc != ? FROM messages WHERE pos = ?"
        return {key: pos for key, pos, hlc in entries if self.node.db.value(query, hlc, pos)}

    def _tombstone(self, key: int) -> bool:
        """Words cannot be taken out of the index, so their entry is left to name no message."""
        self.db.run("UPDATE entries SET pos = 0 WHERE key = ? AND pos", key)
        return bool(self.db.connection.changes())

    def _read(self, after: int, most: int) -> list[_IndexRow]:
        query = (
            "SELECT messages.hlc, pos, id, team, raw FROM messages CROSS JOIN events USING (pos)"
            " WHERE pos > ? ORDER BY pos LIMIT ?"
        )
        rows, room = [], _BATCH_BYTES
        with closing(self.node.db.connection.execute(query, (after, most))) as found:
            for hlc, pos, event_id, team, raw in found:
                document = read_document(team, raw)
                rows.append(_IndexRow(hlc, pos, event_id, document.sent_ms, _columns(document)))
                if (room := room - len(raw)) < 0:
                    break
        return rows

    def _write(self, extent: IndexExtent, again: list[_IndexRow], rows: list[_IndexRow]) -> None:
        keyed = {self._insert_entry(row): row for row in sorted(again + rows)}
        # In rising order, since FTS5 begins a new segment at each step back.
        self.db.run_many(
            "INSERT INTO words (rowid, subject, summary, body, labels) VALUES (?, ?, ?, ?, ?)",
            [(key, *keyed[key].columns) for key in sorted(keyed)],
        )
        skews = [key - row.sent_ms * 1000 for key, row in keyed.items()]
        self.db.run(
            "UPDATE extent SET (pos, id, least_skew, most_skew, most_shift) = (?, ?, ?, ?, ?)",
            *((rows[-1].pos, rows[-1].id) if rows else (extent.pos, extent.id)),
            *(min([extent.least_skew, *skews]), max([extent.most_skew, *skews])),
            max([extent.most_shift, *(key - row.hlc for key, row in keyed.items())]),
        )

    def _insert_entry(self, row: _IndexRow) -> int:
        key = row.hlc
        while True:
            entry = (key, row.pos, row.sent_ms, row.hlc)
            self.db.run("INSERT OR IGNORE INTO entries VALUES (?, ?, ?, ?)", *entry)
            if self.db.connection.changes():
                return key
            # Imports can share a time by the thousand, so this steps over many at once.
            key = self.db.value("SELECT max(key) + 1 FROM entries WHERE key < ?", key + 1000)


@contextmanager
def open_index(node: Node) -> Iterator[SearchIndex]:
    """Damage removes the file, so the next use makes it again."""
    try:
        with closing(Database(node.home.search_index)) as db:
            # It keeps the rollback journal: WAL could not be read on a full or read-only disk.
            db.run("PRAGMA synchronous=NORMAL; PRAGMA fullfsync=OFF")
            db.connection.set_busy_timeout(_BUSY_TIMEOUT_MS)
            yield SearchIndex(node, db)
    except CORRUPTION_ERRORS:
        with suppress(OSError):
            discard(node.home)
        raise

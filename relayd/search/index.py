"""The word index: a cache in a file of its own, so that keeping it never locks the store."""

import os
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from typing import NamedTuple

import apsw

from relayd.home import Home
from relayd.node import STORE_VERSION, Node
from relayd.search.documents import Document, label, read_document
from relayd.search.words import punctuation, spaced
from relayd_sync.database import Database

DAMAGE = (apsw.CorruptError, apsw.NotADBError)
EVERY_MESSAGE = label("all")

_FORMAT = 1  # raise it when tables, labels or folding change
_VERSION = STORE_VERSION * 1000 + _FORMAT
_BATCH_BYTES = 4 * 1024 * 1024
_PATIENCE_MS = 5000

# A message's key is its hybrid time, or just after if that is taken. So the index gives the newest
# first, imported mail too, and a span of dates is a span of keys.
_TABLES = f"""
DROP TABLE IF EXISTS words; DROP TABLE IF EXISTS entries; DROP TABLE IF EXISTS extent;
CREATE VIRTUAL TABLE words USING fts5(
    subject, summary, body, labels, content='', columnsize=0, tokenize='ascii'
);
CREATE TABLE entries (key INTEGER PRIMARY KEY, pos INTEGER NOT NULL, sent_ms INTEGER NOT NULL);
CREATE TABLE extent (pos, id, least_skew, most_skew, most_shift);
INSERT INTO extent VALUES (0, NULL, 0, 0, 0);
PRAGMA user_version={_VERSION};
"""


class Extent(NamedTuple):
    """How far the index reaches, and the bounds of its keys."""

    pos: int = 0  # of the last message, with its id
    id: bytes | None = None
    least_skew: int = 0  # key less the time of sending; a wrong clock makes it large
    most_skew: int = 0
    most_shift: int = 0  # key less the hybrid time


class _Row(NamedTuple):
    hlc: int
    pos: int
    id: bytes
    sent_ms: int
    columns: tuple[str, ...]


def sign_labels(folded: str) -> set[str]:
    return {label("sign", piece) for piece in punctuation(folded)}


def _columns(document: Document) -> tuple[str, ...]:
    labels = (EVERY_MESSAGE, *document.labels, *sign_labels(" ".join(document.texts)))
    return (*map(spaced, document.texts), " ".join(labels))


def discard(home: Home) -> None:
    for path in (f"{home.search_index}-journal", home.search_index):
        with suppress(FileNotFoundError):
            os.unlink(path)


class Index:
    def __init__(self, node: Node, db: Database) -> None:
        self.node, self.db = node, db

    def extent(self) -> Extent | None:
        """None if it is new, or was made by another release or from another store."""
        if self.db.value("PRAGMA user_version") != _VERSION:
            return None
        extent = Extent(*self.db.row("SELECT * FROM extent"))
        held = self.node.db.value("SELECT id FROM events WHERE pos = ?", extent.pos)
        return extent if held == extent.id else None

    def extend(self, most: int) -> int:
        """Add the next messages, and return the position reached; 0 if there were none."""
        if (extent := self.extent()) is None:
            with self.db.transaction():
                if self.extent() is None:
                    self.db.run(_TABLES)
            extent = Extent()
        if not (rows := self._read(extent.pos, most)):
            return 0
        with self.db.transaction():
            if self.extent() == extent:  # or another process has just done the same
                self._write(extent, rows)
        return rows[-1].pos

    def _read(self, after: int, most: int) -> list[_Row]:
        query = (
            "SELECT messages.hlc, pos, id, team, raw FROM messages CROSS JOIN events USING (pos)"
            " WHERE pos > ? ORDER BY pos LIMIT ?"
        )
        rows, room = [], _BATCH_BYTES
        with closing(self.node.db.connection.execute(query, (after, most))) as found:
            for hlc, pos, event_id, team, raw in found:
                document = read_document(team, raw)
                rows.append(_Row(hlc, pos, event_id, document.sent_ms, _columns(document)))
                if (room := room - len(raw)) < 0:
                    break
        return rows

    def _write(self, extent: Extent, rows: list[_Row]) -> None:
        keyed = {self._enter(row): row for row in sorted(rows)}
        # In rising order, since FTS5 begins a new segment at each step back.
        self.db.run_many(
            "INSERT INTO words (rowid, subject, summary, body, labels) VALUES (?, ?, ?, ?, ?)",
            [(key, *keyed[key].columns) for key in sorted(keyed)],
        )
        skews = [key - row.sent_ms * 1000 for key, row in keyed.items()]
        self.db.run(
            "UPDATE extent SET (pos, id, least_skew, most_skew, most_shift) = (?, ?, ?, ?, ?)",
            *(rows[-1].pos, rows[-1].id),
            *(min(extent.least_skew, *skews), max(extent.most_skew, *skews)),
            max(extent.most_shift, *(key - row.hlc for key, row in keyed.items())),
        )

    def _enter(self, row: _Row) -> int:
        key = row.hlc
        while True:
            self.db.run("INSERT OR IGNORE INTO entries VALUES (?, ?, ?)", key, row.pos, row.sent_ms)
            if self.db.connection.changes():
                return key
            # Imports can share a time by the thousand, so this steps over many at once.
            key = self.db.value("SELECT max(key) + 1 FROM entries WHERE key < ?", key + 1000)


@contextmanager
def open_index(node: Node) -> Iterator[Index]:
    """Damage removes the file, so the next use makes it again."""
    try:
        with closing(Database(node.home.search_index)) as db:
            # It keeps the rollback journal: WAL could not be read on a full or read-only disk.
            db.run("PRAGMA synchronous=NORMAL; PRAGMA fullfsync=OFF")
            db.connection.set_busy_timeout(_PATIENCE_MS)
            yield Index(node, db)
    except DAMAGE:
        with suppress(OSError):
            discard(node.home)
        raise

"""This module opens the SQLite file, runs transactions, and explains its failures."""

import errno
import os
import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, contextmanager
from itertools import chain
from typing import Any, TypeVar

import apsw

from relayd_auth.errors import DiskFull, RelaydError

T = TypeVar("T")

HOW_TO_RESTORE = "Run `relayd restore` to go back to the last backup; peers supply the rest."
_LOCK_POLL_S = 0.002
_LOCK_POLLS = 150_000  # five minutes, which outlasts the rebuild of a very large team
_MAX_PATH_BYTES = 400  # SQLite takes 512, with links resolved and its own suffixes
_ROWS_PER_INSERT = 50
_DEFAULT_CACHE_KIB = 2000  # SQLite's own

# An SQL table of the values that `blob_list` has packed into the first parameter.
BLOBS = "(SELECT unhex(value) FROM json_each(?1))"


def blob_list(blobs: Iterable[bytes]) -> str:
    return '["' + '","'.join(map(bytes.hex, blobs)) + '"]'


class _SymlinkKeepingVfs(apsw.VFS):
    """This opens a path as it is given, so that a short link can stand for a long folder."""

    def xFullPathname(self, name: str) -> str:
        return name


class Database:
    """This is one SQLite connection, with durable settings and helpers for queries."""

    def __init__(self, path: str) -> None:
        self._cleanup, vfs = ExitStack(), None
        if len(os.fsencode(os.path.realpath(path))) > _MAX_PATH_BYTES:
            from relayd_sync.util.sockets import short_path

            path = vfs = self._cleanup.enter_context(short_path(os.path.realpath(path)))
            self._cleanup.callback(_SymlinkKeepingVfs(vfs, base="").unregister)
        self.connection = apsw.Connection(path, vfs=vfs)
        self._interrupted = False
        self._is_batching = False
        self._unwritten: dict[str, dict[object, tuple[Any, ...]]] = {}
        self.connection.set_busy_handler(self._wait_for_lock)
        self.run(
            "PRAGMA synchronous=FULL; PRAGMA fullfsync=ON; PRAGMA temp_store=MEMORY;"
            "PRAGMA journal_size_limit=67108864"
        )
        self.memo: dict[object, Any] = {}

    def _wait_for_lock(self, polls: int) -> bool:
        # SQLite's own handler backs off to 100 ms, which starves commands during a long catch-up.
        time.sleep(_LOCK_POLL_S)
        return polls < _LOCK_POLLS and not self._interrupted

    def interrupt(self) -> None:
        """From another thread: make the work in hand fail soon, so that it is rolled back."""
        self._interrupted = True
        self.connection.interrupt()

    def resize_cache(self, kibibytes: int = _DEFAULT_CACHE_KIB) -> None:
        self.run(f"PRAGMA cache_size=-{kibibytes}")

    def close(self) -> None:
        self.connection.close()
        self._cleanup.close()

    def rows(self, sql: str, *values: Any) -> list[Any]:
        if self._unwritten:
            self._write_batch()
        return self.connection.execute(sql, values).fetchall()

    def row(self, sql: str, *values: Any) -> Any:
        found = self.rows(sql, *values)
        return found[0] if found else None

    def value(self, sql: str, *values: Any) -> Any:
        found = self.rows(sql, *values)
        return found[0][0] if found else None

    def column(self, sql: str, *values: Any) -> list[Any]:
        return [row[0] for row in self.rows(sql, *values)]

    def run(self, sql: str, *values: Any) -> None:
        self.rows(sql, *values)

    def run_many(self, sql: str, rows: Sequence[Sequence[Any]]) -> None:
        self._write_batch()
        self.connection.executemany(sql, rows)

    def insert(self, sql: str, row: tuple[Any, ...], key: object = None) -> None:
        """Run an INSERT that has `{}` for its values. In a batch it waits for the next statement
        of another sort, and of the rows with one key only the last is written.

        Waiting rows keep their order within one statement only, so no table that is written this
        way may have a trigger that uses another such table.
        """
        rows = self._unwritten.setdefault(sql, {})
        rows[len(rows) if key is None else (key,)] = row
        if not self._is_batching:
            self._write_batch()

    @contextmanager
    def batch(self) -> Iterator[None]:
        """Inside a transaction, gather inserts into statements of many rows, which cost half."""
        assert self.in_transaction
        was_batching, self._is_batching = self._is_batching, True
        try:
            yield
            self._write_batch()
        finally:
            self._is_batching = was_batching

    def _write_batch(self) -> None:
        unwritten, self._unwritten = self._unwritten, {}
        for sql, by_key in unwritten.items():
            rows = list(by_key.values())
            marks = f"({', '.join('?' * len(rows[0]))})"
            # Only two sizes of statement are used, so that both stay prepared.
            whole = len(rows) - len(rows) % _ROWS_PER_INSERT
            for start in range(0, whole, _ROWS_PER_INSERT):
                values = tuple(chain.from_iterable(rows[start : start + _ROWS_PER_INSERT]))
                self.connection.execute(sql.format(", ".join([marks] * _ROWS_PER_INSERT)), values)
            for row in rows[whole:]:
                self.connection.execute(sql.format(marks), row)

    def memoized(self, key: object, load: Callable[[], T]) -> T:
        """Load something once per transaction."""
        if key not in self.memo:
            loaded = load()
            if not self.in_transaction:
                return loaded
            self.memo[key] = loaded
        found: T = self.memo[key]
        return found

    @property
    def in_transaction(self) -> bool:
        return self.connection.in_transaction

    @contextmanager
    def transaction(self, begin: str = "BEGIN IMMEDIATE") -> Iterator[None]:
        """All or nothing. Inside another transaction this is a savepoint."""
        nested = self.in_transaction
        self.run("SAVEPOINT nested" if nested else begin)
        try:
            yield
            self.run("RELEASE nested" if nested else "COMMIT")
        except BaseException:
            self.memo.clear()
            self._unwritten.clear()
            if self.in_transaction:  # on a full disk SQLite has rolled back already
                self.run("ROLLBACK TO nested; RELEASE nested" if nested else "ROLLBACK")
            raise
        finally:
            if not nested:
                self.memo.clear()

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Reads that agree with each other."""
        if self.in_transaction:
            yield
        else:
            with self.transaction("BEGIN"):
                yield


def explain(error: BaseException) -> RelaydError | None:
    """Describe a failure of the disk or the store for a person; None if it is something else."""
    if isinstance(error, RelaydError):
        return error
    no_space = isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT)
    if no_space or isinstance(error, apsw.FullError):
        return DiskFull("The disk is full, so nothing was stored.", "Free some space and retry.")
    if isinstance(error, apsw.CorruptError | apsw.NotADBError):
        return RelaydError(f"The store is damaged ({error}).", HOW_TO_RESTORE)
    if isinstance(error, apsw.IOError):
        return RelaydError(
            f"The store could not be written or read ({error}); the disk may be full.",
            "Check the free space and health of the disk that holds RELAYD_HOME, and retry.",
        )
    if isinstance(error, apsw.ReadOnlyError | apsw.CantOpenError):
        return RelaydError(
            f"The store cannot be opened for writing ({error}).",
            "Check that RELAYD_HOME is writable and that its disk is not full.",
        )
    if isinstance(error, apsw.BusyError):
        return RelaydError(
            "Another process has held the store for five minutes.",
            "Look for a stopped relayd process, resume or end it, and retry.",
        )
    if isinstance(error, OSError):
        where = f": {error.filename}" if error.filename else ""
        return RelaydError(f"{error.strerror or error}{where}.", "Fix that and retry.")
    return None

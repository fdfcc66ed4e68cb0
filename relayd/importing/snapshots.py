"""This module makes a private copy of another tool's SQLite store.

Even a read-only connection creates -wal and -shm files beside a store and writes to the latter, so
SQLite never sees the original.
"""

import filecmp
import shutil
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

import apsw

from relayd.importing.records import SourceRecord, skipped
from relayd.maintenance.disk_space import require_space
from relayd_auth.errors import BadInput, TimedOut

_COPY_TIMEOUT_S = 60
_WAL_HEADER_BYTES = 32


def read_stores(
    main: Path,
    others: Iterable[Path],
    read: Callable[[apsw.Connection, Path], Iterator[SourceRecord]],
) -> Iterator[SourceRecord]:
    """A fault in the main store ends the import; one in another is reported."""
    for store in [*others, *([main] if main.is_file() else [])]:
        try:
            with snapshot(store) as db:
                yield from read(db, store)
        except BadInput as error:
            if store == main:
                raise
            yield skipped("A store, or the rest of it,", error.cause)


@contextmanager
def snapshot(store: Path) -> Iterator[apsw.Connection]:
    with tempfile.TemporaryDirectory(prefix="relayd-import-") as folder:
        copy, deadline = Path(folder, "copy.db"), time.monotonic() + _COPY_TIMEOUT_S
        files = (Path(f"{store.resolve()}{suffix}") for suffix in ("", "-wal", "-journal"))
        require_space(folder, sum(map(_size, files)), f"a copy of {store}")
        while not _try_consistent_copy(store.resolve(), copy):
            if time.monotonic() > deadline:
                raise TimedOut(
                    f"{store} changed under each try to copy it, for {_COPY_TIMEOUT_S} s.",
                    "Run this again when its agents are quieter.",
                )
            time.sleep(0.02)
        try:
            with closing(apsw.Connection(str(copy))) as db:
                yield db
        except (apsw.NotADBError, apsw.CorruptError, apsw.SQLError) as error:
            raise BadInput(
                f"{store} cannot be read as the SQLite store that was expected ({error}).",
                "Import an undamaged copy of it.",
            ) from None


def _try_consistent_copy(store: Path, copy: Path) -> bool:
    header, changed = _wal_header(store), store.stat().st_mtime_ns
    shutil.copyfile(store, copy)
    for suffix in ("-wal", "-journal"):
        Path(f"{copy}{suffix}").unlink(missing_ok=True)
        with suppress(FileNotFoundError):
            shutil.copyfile(f"{store}{suffix}", f"{copy}{suffix}")
    if _wal_header(store) != header:
        return False
    # Until a WAL starts over, with a new header, it holds each page that a checkpoint changes.
    if header:
        return True
    filecmp.clear_cache()
    return filecmp.cmp(store, copy, shallow=False) and store.stat().st_mtime_ns == changed


def _size(file: Path) -> int:
    with suppress(FileNotFoundError):
        return file.stat().st_size
    return 0


def _wal_header(store: Path) -> bytes:
    with suppress(FileNotFoundError), open(f"{store}-wal", "rb") as wal:
        return wal.read(_WAL_HEADER_BYTES)
    return b""


def columns(db: apsw.Connection, table: str) -> set[str]:
    return {name for (name,) in db.execute("SELECT name FROM pragma_table_info(?)", (table,))}


def require_layout(db: apsw.Connection, store: Path, newest: int, **tables: str) -> None:
    """Each keyword is a table, with the columns that it must have."""
    advice = "Check that the store is that tool's. If the tool is newer, upgrade relayd."
    if (version := db.pragma("user_version")) > newest:
        raise BadInput(
            f"{store} has schema version {version}; up to {newest} was expected.", advice
        )
    for table, wanted in tables.items():
        if not columns(db, table).issuperset(wanted.split(", ")):
            raise BadInput(
                f"{store} has an unknown layout: a table {table} ({wanted}) was expected.", advice
            )

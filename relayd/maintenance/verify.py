"""This module checks the file, the log and the derived tables, and rebuilds those tables."""

import hashlib
from contextlib import closing
from itertools import islice

import apsw
import msgspec

from relayd.common.home import Home
from relayd.common.problem import Problem
from relayd.common.progress import Progress, no_progress, start_stage
from relayd.common.text import one_line
from relayd.maintenance.disk_space import require_space, store_bytes
from relayd.maintenance.file_check import FileCensus, count_files, damaged_files
from relayd.maintenance.log_check import log_faults
from relayd.maintenance.store_copy import copy_store, scratch_home
from relayd.store import projections
from relayd.store.node import Node
from relayd_auth.errors import RelaydError
from relayd_sync.storage.database import HOW_TO_RESTORE

_MAX_SHOWN = 20
_CORRUPTION_ERRORS = (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, UnicodeDecodeError)


class VerifyResult(msgspec.Struct):
    ok: bool
    events: int
    problems: list[Problem]
    files: FileCensus


def verify(home: Home, progress: Progress = no_progress) -> VerifyResult:
    """It works on a copy, so it takes no write lock and changes nothing."""
    events, files = 0, FileCensus(home.files)
    try:
        with closing(Node.open(home)) as live, scratch_home(home, "verify") as inner:
            require_space(home.path, 2 * store_bytes(live.db.connection), "a copy to check")
            db = copy_store(live.db.connection, inner.store, progress)
            with closing(Node(db, live.key, inner)) as copy:
                problems = [Problem(what, HOW_TO_RESTORE) for what in find_damage(copy, progress)]
                events = _count_events(copy)
                problems = problems or _compare_with_rebuild(copy, progress)
                if not problems:
                    files = count_files(copy, home.files)
                    problems += islice(damaged_files(copy, home.files, progress), _MAX_SHOWN)
    except _CORRUPTION_ERRORS as error:
        problems = [Problem(f"The store is damaged ({error}).", HOW_TO_RESTORE)]
    except RelaydError as error:
        problems = [Problem(error.cause, error.next_step)]
    return VerifyResult(not problems, events, problems, files)


def rebuild(node: Node, progress: Progress = no_progress) -> int:
    """Return the number of events. Tables are never made from a log that is not sound."""
    if found := find_damage(node, progress):
        raise RelaydError(f"Nothing was rebuilt. {found[0]}", HOW_TO_RESTORE)
    require_space(node.home.path, store_bytes(node.db.connection), "new tables")
    return rebuild_tables(node, progress)


def find_damage(node: Node, progress: Progress) -> list[str]:
    """What is wrong with the file or the log, which no rebuild can fix."""
    progress("Checking the file", 0, None)
    try:
        with node.db.snapshot():
            if (said := node.db.column(f"PRAGMA integrity_check({_MAX_SHOWN})")) != ["ok"]:
                return [f"The file is damaged: {one_line(line)}" for line in said]
            advance = start_stage(progress, "Checking signatures", _count_events(node))
            return list(islice(log_faults(node, advance), _MAX_SHOWN))
    except _CORRUPTION_ERRORS as error:
        return [f"The file is damaged ({error})."]


def rebuild_tables(node: Node, progress: Progress) -> int:
    events = _count_events(node)
    projections.rebuild(node, start_stage(progress, "Rebuilding tables", events))
    return events


def _count_events(node: Node) -> int:
    return int(node.db.value("SELECT count(*) FROM events"))


def _compare_with_rebuild(copy: Node, progress: Progress) -> list[Problem]:
    before = _digests(copy, progress)
    rebuild_tables(copy, progress)
    return [
        Problem(f"The table {table} differs from what the log says.", "Run `relayd rebuild`.")
        for table, digest in _digests(copy, progress).items()
        if digest != before[table]
    ]


def _digests(node: Node, progress: Progress) -> dict[str, int]:
    """A sum of the rows' hashes, which needs neither an order nor the rows in memory."""
    progress("Reading tables", 0, None)
    return {
        table: sum(
            int.from_bytes(hashlib.sha256(msgspec.msgpack.encode(row)).digest())
            for row in node.db.connection.execute(f"SELECT * FROM {table}")
        )
        for table in projections.derived_tables()
    }

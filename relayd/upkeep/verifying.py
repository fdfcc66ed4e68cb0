"""Checking the file, the log and the derived tables, and making those tables again."""

import hashlib
from contextlib import closing
from itertools import islice

import apsw
import msgspec

from relayd import derive
from relayd.home import Home
from relayd.node import Node
from relayd.status.model import Problem
from relayd.text import one_line
from relayd.upkeep.chains import log_faults
from relayd.upkeep.copies import copy_store, scratch
from relayd.upkeep.progress import Progress, counting, unwatched
from relayd_auth.errors import RelaydError
from relayd_sync.database import HOW_TO_RESTORE

_MOST_SHOWN = 20
_DAMAGE = (apsw.CorruptError, apsw.NotADBError, apsw.SQLError, UnicodeDecodeError)


class Verdict(msgspec.Struct):
    ok: bool
    events: int
    problems: list[Problem]


def verify(home: Home, progress: Progress = unwatched) -> Verdict:
    """It works on a copy, so it takes no write lock and changes nothing."""
    events = 0
    try:
        with closing(Node.open(home)) as live, scratch(home, "verify") as inner:
            db = copy_store(live.db.connection, inner.store, progress)
            with closing(Node(db, live.key, inner)) as copy:
                problems = [Problem(what, HOW_TO_RESTORE) for what in damage(copy, progress)]
                events = _count_events(copy)
                problems = problems or _unlike_a_rebuild(copy, progress)
    except _DAMAGE as error:
        problems = [Problem(f"The store is damaged ({error}).", HOW_TO_RESTORE)]
    except RelaydError as error:
        problems = [Problem(error.cause, error.next_step)]
    return Verdict(not problems, events, problems)


def rebuild(node: Node, progress: Progress = unwatched) -> int:
    """Return the number of events. Tables are never made from a log that is not sound."""
    if found := damage(node, progress):
        raise RelaydError(f"Nothing was rebuilt. {found[0]}", HOW_TO_RESTORE)
    return make_tables(node, progress)


def damage(node: Node, progress: Progress) -> list[str]:
    """What is wrong with the file or the log, which no rebuild can mend."""
    progress("Checking the file", 0, None)
    try:
        with node.db.snapshot():
            if (said := node.db.column(f"PRAGMA integrity_check({_MOST_SHOWN})")) != ["ok"]:
                return [f"The file is damaged: {one_line(line)}" for line in said]
            advance = counting(progress, "Checking signatures", _count_events(node))
            return list(islice(log_faults(node, advance), _MOST_SHOWN))
    except _DAMAGE as error:
        return [f"The file is damaged ({error})."]


def make_tables(node: Node, progress: Progress) -> int:
    events = _count_events(node)
    derive.rebuild(node, counting(progress, "Rebuilding tables", events))
    return events


def _count_events(node: Node) -> int:
    return int(node.db.value("SELECT count(*) FROM events"))


def _unlike_a_rebuild(copy: Node, progress: Progress) -> list[Problem]:
    before = _digests(copy, progress)
    make_tables(copy, progress)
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
        for table in derive.derived_tables()
    }

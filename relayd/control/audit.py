"""This module keeps the audit log: each request, decision and outcome on this machine.

Screens never enter it.
"""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, get_args

import msgspec

from relayd.common.home import Home
from relayd.common.names import fold
from relayd.common.times import rfc3339
from relayd.store.node import Node
from relayd_auth import hash_chain
from relayd_auth.errors import RelaydError

TABLES = """
CREATE TABLE audit (
    number INTEGER PRIMARY KEY, request TEXT NOT NULL, entry TEXT NOT NULL,
    digest BLOB NOT NULL, signature BLOB NOT NULL
);
CREATE INDEX audit_by_request ON audit (request);
"""
AuditDecision = Literal["allowed", "asked", "approved", "denied", "expired", "refused"]
DECISIONS = get_args(AuditDecision)
UNFINISHED = ("started", "waiting")


class AuditEntry(msgspec.Struct, frozen=True, kw_only=True):
    at: str = ""
    request: str
    op: str
    team: str
    sender: str = msgspec.field(name="from")
    key: str  # of the sender's node
    target: str
    text: str = ""
    decision: AuditDecision = "refused"
    outcome: str = ""
    reason: str = ""
    answered_by: str = ""  # who approved or denied it, if a person was asked


class AuditFilter(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """`from` is SEAT, SEAT@NODE or @NODE."""

    op: str | None = None
    team: str | None = None
    sender: str | None = msgspec.field(name="from", default=None)
    target: str | None = None
    decision: str | None = None
    since_s: float | None = None
    before: int | None = None  # an entry's number, for paging
    entries: bool = False  # every entry, and not only the last of each request
    limit: int = 50


Entry = AuditEntry  # Programs that use the Python client of release 0.1 import this name.


class Numbered(AuditEntry, frozen=True, kw_only=True):
    number: int = 0


def record(node: Node, entry: AuditEntry) -> hash_chain.ChainHead:
    """Once the transaction has committed, pass the result to `save_head`."""
    with node.transaction():
        last = node.db.row("SELECT number, digest FROM audit ORDER BY number DESC LIMIT 1")
        # After a loss, going on from what was last written keeps the gap in plain sight.
        head = max(
            hash_chain.ChainHead(*last or ()), _saved_head(node.home), key=lambda each: each.number
        )
        stamped = msgspec.structs.replace(entry, at=rfc3339(node.now_ms()))
        link = hash_chain.extend(node.key, head, msgspec.json.encode(stamped).decode())
        node.db.run(
            "INSERT INTO audit VALUES (?, ?, ?, ?, ?)", link.number, entry.request, *link[1:]
        )
        return hash_chain.ChainHead(link.number, link.digest)


def save_head(home: Home, head: hash_chain.ChainHead) -> None:
    # In place, since some file systems flush on a rename. It is one small write, and only grows.
    with (
        suppress(OSError),
        open(os.open(home.audit_head, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file,
    ):
        file.write(msgspec.json.encode(head))


def _saved_head(home: Home) -> hash_chain.ChainHead:
    try:
        with open(home.audit_head, "rb") as file:
            return msgspec.json.decode(file.read(), type=hash_chain.ChainHead)
    except (OSError, ValueError):
        return hash_chain.ChainHead()


_SENDING_SEAT = "substr(entry ->> 'from', 1, instr(entry ->> 'from', '@') - 1)"
# Entries give a seat its first name, and a filter may give any that it has had.
_FIRST_NAMES = """(
    WITH asked(name) AS (VALUES (?)) SELECT name FROM asked
    UNION SELECT seat_names.name FROM seat_names JOIN asked ON label = asked.name
)"""


def last_entry(node: Node, request: str) -> AuditEntry | None:
    query = "SELECT entry FROM audit WHERE request = ? ORDER BY number DESC LIMIT 1"
    try:
        return msgspec.json.decode(node.db.value(query, request) or "", type=AuditEntry)
    except ValueError:
        return None


def _has_part(name: str, seat: str) -> str:
    """Make a test that a name, or any that its seat has had, holds the given text."""
    return f"""EXISTS (
        SELECT 1 FROM (SELECT ? AS part) WHERE instr({name}, part) OR EXISTS (
            SELECT 1 FROM seat_names WHERE seat_names.name = {seat} AND instr(label, part)
        )
    )"""


def find(node: Node, wanted: AuditFilter, *, by_parts: bool = False) -> list[Numbered]:
    """The latest that match, oldest first. With `by_parts`, a part of a name is enough."""
    seat, _, where = fold(wanted.sender or "").partition("@")
    since = (
        None
        if wanted.since_s is None
        else rfc3339(max(0, node.now_ms() - int(wanted.since_s * 1000)))
    )
    target = fold(wanted.target or "").partition("@")[0]
    sending_node = "substr(entry ->> 'from', instr(entry ->> 'from', '@') + 1)"
    names = {
        f"entry ->> 'target' IN {_FIRST_NAMES}": target,
        f"{_SENDING_SEAT} IN {_FIRST_NAMES}": seat.strip("*"),
        f"{sending_node} = ?": where.strip("*"),
    }
    if by_parts:
        # With no @, the text may be a part of the seat's name or of the node's.
        sender = _SENDING_SEAT if "@" in (wanted.sender or "") else "(entry ->> 'from')"
        names = {
            _has_part("(entry ->> 'target')", "(entry ->> 'target')"): target.strip(),
            _has_part(sender, _SENDING_SEAT): seat.strip("* "),
            f"instr({sending_node}, ?)": where.strip("* "),
        }
    tests = {
        **names,
        "entry ->> 'op' = ?": wanted.op and fold(wanted.op),
        "entry ->> 'team' = ?": wanted.team and fold(wanted.team),
        "entry ->> 'decision' = ?": wanted.decision and fold(wanted.decision),
        "entry ->> 'at' >= ?": since,
        "number < ?": wanted.before,
    }
    tests = {test: value for test, value in tests.items() if value}
    is_last = "number = (SELECT max(number) FROM audit later WHERE later.request = audit.request)"
    conditions = " AND ".join(["json_valid(entry)", *tests, *([] if wanted.entries else [is_last])])
    query = f"SELECT number, entry FROM audit WHERE {conditions} ORDER BY number DESC LIMIT ?"
    rows = node.db.rows(query, *tests.values(), wanted.limit or -1)
    found = []
    for number, text in reversed(rows):
        with suppress(ValueError):  # it was altered, as `faults` says
            entry = msgspec.json.decode(text, type=Numbered)
            found.append(msgspec.structs.replace(entry, number=number))
    return found


def _chain(node: Node) -> Iterator[hash_chain.ChainEntry]:
    after = 0
    query = (
        "SELECT number, entry, digest, signature FROM audit WHERE number > ? ORDER BY 1 LIMIT 500"
    )
    while rows := node.db.rows(query, after):
        yield from (hash_chain.ChainEntry(*row) for row in rows)
        after = rows[-1][0]


def faults(node: Node) -> list[str]:
    found = list(hash_chain.find_faults(node.me, _chain(node), _saved_head(node.home)))
    # That column decides which entries are shown, and is not signed.
    query = (
        "SELECT number FROM audit WHERE json_valid(entry) AND request IS NOT entry ->> 'request'"
    )
    return found + [f"Entry {number} was altered." for number in node.db.column(query)]


def verify(node: Node) -> int:
    """Return the number of entries, unless one is altered or missing."""
    if found := faults(node):
        raise RelaydError(
            f"The audit log is not intact. {' '.join(found[:20])}",
            "Compare it with a backup or an export. Restoring a backup also loses entries.",
        )
    return int(node.db.value("SELECT count(*) FROM audit"))


def export(node: Node) -> Iterator[dict[str, int | str]]:
    """Yield each entry with all that someone else needs to check the chain."""
    for link in _chain(node):
        yield {
            "number": link.number,
            "entry": link.text,
            "digest": link.digest.hex(),
            "signature": link.signature.hex(),
            "key": node.me.hex(),
        }


def interrupted_entries(node: Node) -> list[AuditEntry]:
    """What an earlier daemon never saw to its end, closed with all that is known."""
    ends = {"started": "unknown", "waiting": "dropped"}
    last = (each for each in find(node, AuditFilter(limit=500)) if each.outcome in UNFINISHED)
    return [
        msgspec.convert(
            msgspec.to_builtins(each)
            | {"outcome": ends[each.outcome], "reason": "The daemon stopped."},
            AuditEntry,
        )
        for each in last
    ]

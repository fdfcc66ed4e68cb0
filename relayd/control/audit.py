"""The audit log: each request, decision and outcome on this machine. Screens never enter it."""

import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Literal, get_args

import msgspec

from relayd.home import Home
from relayd.names import fold
from relayd.node import Node
from relayd.times import rfc3339
from relayd_auth import chain

TABLES = """
CREATE TABLE audit (
    number INTEGER PRIMARY KEY, request TEXT NOT NULL, entry TEXT NOT NULL,
    digest BLOB NOT NULL, signature BLOB NOT NULL
);
CREATE INDEX audit_by_request ON audit (request);
"""
Verdict = Literal["allowed", "asked", "approved", "denied", "expired", "refused"]
VERDICTS = get_args(Verdict)
UNFINISHED = ("started", "waiting")


class Entry(msgspec.Struct, frozen=True, kw_only=True):
    at: str = ""
    request: str
    op: str
    team: str
    sender: str = msgspec.field(name="from")
    key: str  # of the sender's node
    target: str
    text: str = ""
    decision: Verdict = "refused"
    outcome: str = ""
    reason: str = ""


class Filter(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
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


class Numbered(Entry, frozen=True, kw_only=True):
    number: int = 0


def record(node: Node, entry: Entry) -> chain.Head:
    """Once the transaction has committed, pass the result to `keep_head`."""
    with node.transaction():
        last = node.db.row("SELECT number, digest FROM audit ORDER BY number DESC LIMIT 1")
        # After a loss, going on from what was last written keeps the gap in plain sight.
        head = max(chain.Head(*last or ()), _kept_head(node.home), key=lambda each: each.number)
        stamped = msgspec.structs.replace(entry, at=rfc3339(node.now_ms()))
        link = chain.extend(node.key, head, msgspec.json.encode(stamped).decode())
        node.db.run(
            "INSERT INTO audit VALUES (?, ?, ?, ?, ?)", link.number, entry.request, *link[1:]
        )
        return chain.Head(link.number, link.digest)


def keep_head(home: Home, head: chain.Head) -> None:
    # In place, since some file systems flush on a rename. It is one small write, and only grows.
    with (
        suppress(OSError),
        open(os.open(home.audit_head, os.O_WRONLY | os.O_CREAT, 0o600), "wb") as file,
    ):
        file.write(msgspec.json.encode(head))


def _kept_head(home: Home) -> chain.Head:
    try:
        with open(home.audit_head, "rb") as file:
            return msgspec.json.decode(file.read(), type=chain.Head)
    except (OSError, ValueError):
        return chain.Head()


def find(node: Node, wanted: Filter) -> list[Numbered]:
    """The latest that match, oldest first."""
    seat, _, where = fold(wanted.sender or "").partition("@")
    since = (
        None
        if wanted.since_s is None
        else rfc3339(max(0, node.now_ms() - int(wanted.since_s * 1000)))
    )
    tests = {
        "entry ->> 'op' = ?": wanted.op and fold(wanted.op),
        "entry ->> 'team' = ?": wanted.team and fold(wanted.team),
        "entry ->> 'target' = ?": wanted.target and fold(wanted.target).partition("@")[0],
        "entry ->> 'decision' = ?": wanted.decision and fold(wanted.decision),
        "instr(entry ->> 'from', ? || '@') = 1": seat.strip("*"),
        "substr(entry ->> 'from', instr(entry ->> 'from', '@') + 1) = ?": where.strip("*"),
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


def links(node: Node) -> Iterator[chain.Link]:
    after = 0
    query = (
        "SELECT number, entry, digest, signature FROM audit WHERE number > ? ORDER BY 1 LIMIT 500"
    )
    while rows := node.db.rows(query, after):
        yield from (chain.Link(*row) for row in rows)
        after = rows[-1][0]


def faults(node: Node) -> list[str]:
    found = list(chain.faults(node.me, links(node), _kept_head(node.home)))
    # That column decides which entries are shown, and is not signed.
    query = (
        "SELECT number FROM audit WHERE json_valid(entry) AND request IS NOT entry ->> 'request'"
    )
    return found + [f"Entry {number} was altered." for number in node.db.column(query)]


def left_unfinished(node: Node) -> list[Entry]:
    """What an earlier daemon never saw to its end, closed with all that is known."""
    ends = {"started": "unknown", "waiting": "dropped"}
    last = (each for each in find(node, Filter(limit=500)) if each.outcome in UNFINISHED)
    return [
        msgspec.convert(
            msgspec.to_builtins(each)
            | {"outcome": ends[each.outcome], "reason": "The daemon stopped."},
            Entry,
        )
        for each in last
    ]

"""This module keeps the signed log of every team on one node, and appends to it."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import msgspec

from relayd_auth.errors import TooLarge
from relayd_auth.keys import SigningKey
from relayd_sync.storage import events
from relayd_sync.storage.branches import Branch, StreamPosition, ancestry
from relayd_sync.storage.clock import Clock
from relayd_sync.storage.database import BLOBS, Database, blob_list
from relayd_sync.storage.events import Event, SignedEvent, Stub
from relayd_sync.storage.heads import uncited_tips
from relayd_sync.storage.roster_state import RosterState

# An SQL condition on a row of `events`.
IS_STUB = f"substr(raw, 3, {len(events.STUB_TAG)}) = x'{events.STUB_TAG.encode().hex()}'"
_IN_TEAM = "events CROSS JOIN branches ON number = branch WHERE +team = ?2"
STUB_INDEX = f"CREATE INDEX events_erased ON events (branch, seq) WHERE {IS_STUB};"
TABLES = f"""
CREATE TABLE events (
    pos INTEGER PRIMARY KEY,  -- arrival order on this node: parents always come first
    id BLOB NOT NULL UNIQUE,
    branch INTEGER NOT NULL,
    seq INTEGER NOT NULL,
    hlc INTEGER NOT NULL,
    kind TEXT NOT NULL,
    raw BLOB NOT NULL
);
CREATE UNIQUE INDEX events_by_branch ON events (branch, seq);
{STUB_INDEX}
CREATE TABLE branches (
    number INTEGER PRIMARY KEY,
    team BLOB NOT NULL,
    stream BLOB NOT NULL,
    parent INTEGER,
    base_seq INTEGER NOT NULL,
    tip_seq INTEGER NOT NULL,
    tip_id BLOB NOT NULL,
    tip_hlc INTEGER NOT NULL,
    tip_pos INTEGER NOT NULL
);
CREATE INDEX branches_by_team ON branches (team);
CREATE TABLE writers (
    team BLOB PRIMARY KEY,
    branch INTEGER,  -- the branch that this node extends; NULL makes it open a new stream
    twin_wall_ms INTEGER  -- when another holder of this node's key last wrote
) WITHOUT ROWID;
"""


class LogEntry(msgspec.Struct, frozen=True, gc=False):
    """An entry is an event with its position in this node's log."""

    pos: int
    id: bytes
    team: bytes
    branch: int
    event: Event


class Log(ABC):
    """The log stores events. A subclass says what they mean and who belongs to a team."""

    def __init__(self, db: Database, key: SigningKey) -> None:
        self.db = db
        self.key = key
        self.now: Callable[[], float] = time.time
        self.random: Callable[[int], bytes] = os.urandom
        self.on_commit: Callable[[], None] = lambda: None
        # This takes a write that is safe to repeat. A running node gives it a later commit.
        self.defer: Callable[[Callable[[Log], None]], None] = lambda job: job(self)

    @abstractmethod
    def apply(self, entry: LogEntry) -> None:
        """Update derived tables, in the transaction that stores the event."""

    @abstractmethod
    def after_ingest(self, team: bytes) -> None:
        """Answer a batch of received events, in the transaction that stores it."""

    @abstractmethod
    def may_write(self, team: bytes, author: bytes) -> bool:
        """Whether this author's events are stored. Once true, it must stay true."""

    @abstractmethod
    def readers(self) -> dict[bytes, frozenset[bytes]]:
        """For each team, the nodes that it is exchanged with."""

    @abstractmethod
    def admit_invited(
        self, team: bytes, key: bytes, name: str, secret: bytes, *, may_be_replay: bool = False
    ) -> None:
        """Redeem an invitation, or raise why not."""

    def resume_membership(self, team: bytes) -> None:
        """Undo this node's leaving of a team, if any, now that an inviter has admitted it."""
        raise NotImplementedError

    def accepts_stub(self, team: bytes, stub: Stub) -> bool:
        """Whether this stub may stand for its event. The team's first event must decide it."""
        return False

    def weight(self, event: Event) -> float:
        """How many ordinary events this one counts as in its author's rate limit."""
        return 1.0

    def removed_from(self) -> set[bytes]:
        """The teams that this node knows it was removed from."""
        return set()

    def roster_state(self, team: bytes, last: RosterState | None = None) -> RosterState:
        """Who is in the team and who has gone. This returns `last` while that still holds."""
        raise NotImplementedError

    def shared_with(self, peer: bytes) -> set[bytes]:
        return {team for team, readers in self.readers().items() if peer in readers}

    def now_ms(self) -> int:
        return min(max(int(self.now() * 1000), 0), events.LAST_WALL_MS)

    @contextmanager
    def transaction(self) -> Iterator[None]:
        outermost = not self.db.in_transaction
        with self.db.transaction():
            yield
        if outermost:
            self.on_commit()

    def branches(self, team: bytes) -> dict[int, Branch]:
        """There is one for each member, so the work for one message must not read them all."""
        return self.db.memoized(
            ("branches", team), lambda: {b.number: b for b in self._branches("team = ?", team)}
        )

    def branch(self, number: int) -> Branch:
        return self.db.memoized(("branch", number), lambda: self._branches("number = ?", number)[0])

    def _branches(self, condition: str, *values: object) -> list[Branch]:
        columns = "number, stream, parent, base_seq, tip_seq, tip_id, tip_hlc, tip_pos"
        rows = self.db.rows(f"SELECT {columns} FROM branches WHERE {condition}", *values)
        return [Branch(*row) for row in rows]

    def clock(self, team: bytes) -> Clock:
        return Clock(frozenset(branch.tip for branch in self.branches(team).values()))

    def last_pos(self) -> int:
        return self.db.value("SELECT max(pos) FROM events") or 0

    def place(self, team: bytes, event_id: bytes) -> StreamPosition | None:
        row = self.db.row(f"SELECT branch, seq, hlc FROM {_IN_TEAM} AND id = ?1", event_id, team)
        return StreamPosition(*row) if row else None

    def places(self, team: bytes, event_ids: Iterable[bytes]) -> dict[bytes, StreamPosition]:
        """Those of the events that this team holds, found by one statement."""
        query = f"SELECT id, branch, seq, hlc FROM {_IN_TEAM} AND id IN {BLOBS}"
        rows = self.db.rows(query, blob_list(event_ids), team)
        return {row[0]: StreamPosition(*row[1:]) for row in rows}

    def ancestry(self, team: bytes, event_ids: Iterable[bytes]) -> dict[int, int]:
        places = (self.place(team, event_id) for event_id in event_ids)
        return ancestry(self.branches(team), filter(None, places))

    def entry(self, team: bytes, event_id: bytes | None) -> LogEntry | None:
        query = f"SELECT pos, id, branch, raw FROM {_IN_TEAM} AND id = ?1"
        if (row := self.db.row(query, event_id, team)) is None:
            return None
        return LogEntry(row[0], row[1], team, row[2], events.decode(row[3]))

    def entries(self, team: bytes, kinds: str = "*") -> Iterator[LogEntry]:
        """A team's events in arrival order; `kinds` is a glob."""
        pos = 0
        while rows := self.db.rows(
            "SELECT pos, id, branch, raw FROM events CROSS JOIN branches ON number = branch"
            " WHERE pos > ? AND team = ? AND kind GLOB ? ORDER BY pos LIMIT 100",
            pos,
            team,
            kinds,
        ):
            for pos, event_id, branch, raw in rows:
                yield LogEntry(pos, event_id, team, branch, events.decode(raw))

    def append(
        self, team: bytes | None, kind: str, payload: bytes, cite: Iterable[bytes] = ()
    ) -> LogEntry:
        """Write an event of our own, inside a transaction. With no team, it founds one."""
        assert self.db.in_transaction
        is_own = "number = (SELECT branch FROM writers WHERE team = ?1) AND +team = ?1"
        own = next(iter(self._branches(is_own, team)), None)
        changed = self._branches("team = ? AND tip_pos > ?", team, own.tip_pos if own else 0)
        latest = self.db.value("SELECT max(tip_hlc) FROM branches WHERE team = ?", team) or 0
        event = Event(
            team=team,
            stream=own.stream if own else self.key.public + self.random(events.NONCE_BYTES),
            seq=own.tip_seq + 1 if own else 1,
            prev=own.tip_id if own else None,
            deps=tuple(sorted({*uncited_tips(self.db, changed), *cite})),
            wall_ms=self.now_ms(),
            hlc=max(min(int(self.now() * 1e6), events.MAX_CLAIMED_TIME), latest + 1),
            kind=kind,
            payload=payload,
        )
        signed = events.sign(self.key, event)
        if len(signed.raw) > events.MAX_EVENT_BYTES:
            raise TooLarge(f"An event may take {events.MAX_EVENT_BYTES} bytes.", "Send less.")
        entry = self.store(signed, own.number if own else None)
        if own is None:
            self.db.run(
                "INSERT INTO writers (team, branch) VALUES (?1, ?2)"
                " ON CONFLICT DO UPDATE SET branch = ?2",
                entry.team,
                entry.branch,
            )
        return entry

    def store(self, signed: SignedEvent, prev_branch: int | None) -> LogEntry:
        """Add a new event whose parents are held, and apply it."""
        event, team = signed.event, signed.team
        branch = None if prev_branch is None else self.branch(prev_branch)
        if branch is None or branch.tip_id != event.prev:
            number = self.db.value(
                "INSERT INTO branches VALUES (NULL, ?, ?, ?, ?, 0, x'', 0, 0) RETURNING number",
                team,
                event.stream,
                prev_branch,
                event.seq - 1,
            )
            branch = Branch(number, event.stream, prev_branch, event.seq - 1, 0, b"", 0, 0)
            self.db.memo["branch", number] = branch
        self.db.memo.get(("branches", team), {})[branch.number] = branch
        # On the connection itself, so that the rows of a batch go on waiting.
        self.db.connection.execute(
            "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            (signed.id, branch.number, event.seq, event.hlc, event.kind, signed.raw),
        )
        pos = self.db.connection.last_insert_rowid()
        branch.tip_seq, branch.tip_id = event.seq, signed.id
        branch.tip_hlc, branch.tip_pos = event.hlc, pos
        origin = (branch.number, team, branch.stream, branch.parent, branch.base_seq)
        tip = (event.seq, signed.id, event.hlc, pos)
        self.db.insert("REPLACE INTO branches VALUES {}", origin + tip, key=branch.number)
        entry = LogEntry(pos, signed.id, team, branch.number, event)
        self.apply(entry)
        return entry

    def record_duplicate_writer(self, entry: LogEntry) -> None:
        """Our key signed an event that we did not write, so we leave that stream to it."""
        self.db.run(
            "INSERT INTO writers (team, twin_wall_ms) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET"
            " twin_wall_ms = max(coalesce(twin_wall_ms, 0), ?2),"
            " branch = (SELECT number FROM branches WHERE number = branch AND stream != ?3)",
            entry.team,
            entry.event.wall_ms,
            entry.event.stream,
        )

    def duplicate_wrote_at(self, team: bytes) -> int:
        return self.db.value("SELECT twin_wall_ms FROM writers WHERE team = ?", team) or 0

"""The signed log of every team on one node, and the transaction that extends it."""

import os
import time
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager

import msgspec

from relayd_auth.errors import TooLarge
from relayd_auth.keys import SigningKey
from relayd_sync import events
from relayd_sync.branches import Branch, Place, ancestry
from relayd_sync.clock import Clock
from relayd_sync.database import Database
from relayd_sync.events import Event, Signed

TABLES = """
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


class Entry(msgspec.Struct, frozen=True, gc=False):
    """An event in its place in this node's log."""

    pos: int
    id: bytes
    team: bytes
    branch: int
    event: Event


class Log(ABC):
    """What events mean, and who belongs to a team, is left to a subclass."""

    def __init__(self, db: Database, key: SigningKey) -> None:
        self.db = db
        self.key = key
        self.now: Callable[[], float] = time.time
        self.random: Callable[[int], bytes] = os.urandom
        self.on_commit: Callable[[], None] = lambda: None

    @abstractmethod
    def apply(self, entry: Entry) -> None:
        """Update derived tables, in the transaction that stores the event."""

    @abstractmethod
    def settle(self, team: bytes) -> None:
        """Answer a batch of received events, in the transaction that stores it."""

    @abstractmethod
    def may_write(self, team: bytes, author: bytes) -> bool:
        """Whether this author's events are stored. Once true, it must stay true."""

    @abstractmethod
    def readers(self) -> dict[bytes, frozenset[bytes]]:
        """For each team, the nodes that it is exchanged with."""

    @abstractmethod
    def admit_invited(self, team: bytes, key: bytes, name: str, secret: bytes) -> None:
        """Redeem an invitation, or raise why not."""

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
        def load() -> dict[int, Branch]:
            rows = self.db.rows(
                "SELECT number, stream, parent, base_seq, tip_seq, tip_id, tip_hlc, tip_pos"
                " FROM branches WHERE team = ?",
                team,
            )
            return {row[0]: Branch(*row) for row in rows}

        return self.db.remembered(("branches", team), load)

    def clock(self, team: bytes) -> Clock:
        return Clock(frozenset(branch.tip for branch in self.branches(team).values()))

    def last_pos(self) -> int:
        return self.db.value("SELECT max(pos) FROM events") or 0

    def place(self, team: bytes, event_id: bytes) -> Place | None:
        row = self.db.row("SELECT branch, seq, hlc FROM events WHERE id = ?", event_id)
        return Place(*row) if row and row[0] in self.branches(team) else None

    def ancestry(self, team: bytes, event_ids: Iterable[bytes]) -> dict[int, int]:
        places = (self.place(team, event_id) for event_id in event_ids)
        return ancestry(self.branches(team), filter(None, places))

    def entries(self, team: bytes, kinds: str = "*") -> Iterator[Entry]:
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
                yield Entry(pos, event_id, team, branch, events.decode(raw))

    def append(
        self, team: bytes | None, kind: str, payload: bytes, cite: Iterable[bytes] = ()
    ) -> Entry:
        """Write an event of our own, inside a transaction. With no team, it founds one."""
        assert self.db.in_transaction
        branches = self.branches(team) if team else {}
        own = branches.get(self.db.value("SELECT branch FROM writers WHERE team = ?", team))
        changed = [b.tip_id for b in branches.values() if own is None or b.tip_pos > own.tip_pos]
        latest = max((branch.tip_hlc for branch in branches.values()), default=0)
        event = Event(
            team=team,
            stream=own.stream if own else self.key.public + self.random(events.NONCE_BYTES),
            seq=own.tip_seq + 1 if own else 1,
            prev=own.tip_id if own else None,
            deps=tuple(sorted({*changed, *cite})),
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

    def store(self, signed: Signed, prev_branch: int | None) -> Entry:
        """Add a new event whose parents are held, and apply it."""
        event, team = signed.event, signed.team
        branches = self.branches(team)
        branch = None if prev_branch is None else branches[prev_branch]
        if branch is None or branch.tip_id != event.prev:
            number = self.db.value(
                "INSERT INTO branches VALUES (NULL, ?, ?, ?, ?, 0, x'', 0, 0) RETURNING number",
                team,
                event.stream,
                prev_branch,
                event.seq - 1,
            )
            branch = Branch(number, event.stream, prev_branch, event.seq - 1, 0, b"", 0, 0)
            branches[number] = branch
        self.db.run(
            "INSERT INTO events VALUES (NULL, ?, ?, ?, ?, ?, ?)",
            signed.id,
            branch.number,
            event.seq,
            event.hlc,
            event.kind,
            signed.raw,
        )
        pos = self.db.connection.last_insert_rowid()
        branch.tip_seq, branch.tip_id = event.seq, signed.id
        branch.tip_hlc, branch.tip_pos = event.hlc, pos
        self.db.run(
            "UPDATE branches SET tip_seq = ?, tip_id = ?, tip_hlc = ?, tip_pos = ?"
            " WHERE number = ?",
            event.seq,
            signed.id,
            event.hlc,
            pos,
            branch.number,
        )
        entry = Entry(pos, signed.id, team, branch.number, event)
        self.apply(entry)
        return entry

    def note_twin(self, entry: Entry) -> None:
        """Our key signed an event that we did not write, so we leave that stream to it."""
        self.db.run(
            "INSERT INTO writers (team, twin_wall_ms) VALUES (?1, ?2) ON CONFLICT DO UPDATE SET"
            " twin_wall_ms = max(coalesce(twin_wall_ms, 0), ?2),"
            " branch = (SELECT number FROM branches WHERE number = branch AND stream != ?3)",
            entry.team,
            entry.event.wall_ms,
            entry.event.stream,
        )

    def twin_wrote_at(self, team: bytes) -> int:
        return self.db.value("SELECT twin_wall_ms FROM writers WHERE team = ?", team) or 0

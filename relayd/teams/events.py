"""This module defines membership events, and the roster table that they make."""

from collections.abc import Iterable
from typing import ClassVar

import msgspec

from relayd.common.names import require_canonical
from relayd.store import projections
from relayd.store.node import Node
from relayd.store.payloads import Payload
from relayd.teams.members import last_valid_seqs, note_roster_changed
from relayd.teams.roster import Cut, MembershipOp, fold_roster
from relayd_sync.storage.events import Hash, Key, author_of
from relayd_sync.storage.log import LogEntry

SCHEMA = """
CREATE TABLE roster_acts (
    team BLOB NOT NULL, hlc INTEGER NOT NULL, id BLOB NOT NULL, act BLOB NOT NULL,
    PRIMARY KEY (team, hlc, id)
) WITHOUT ROWID;
CREATE TABLE members (
    team BLOB NOT NULL, key BLOB NOT NULL, is_member INTEGER NOT NULL, standing BLOB NOT NULL,
    PRIMARY KEY (team, key)
) WITHOUT ROWID;
CREATE TABLE roster_digests (team BLOB PRIMARY KEY, digest BLOB NOT NULL) WITHOUT ROWID;
"""


class _MembershipEvent(Payload):
    counts_after_removal: ClassVar[bool] = True  # the roster judges these itself

    def to_op(self, entry: LogEntry) -> MembershipOp | None:
        raise NotImplementedError

    def apply(self, node: Node, entry: LogEntry) -> None:
        if act := self.to_op(entry):
            row = (entry.team, entry.event.hlc, entry.id, msgspec.msgpack.encode(act))
            node.db.run("INSERT INTO roster_acts VALUES (?, ?, ?, ?)", *row)
            before = _valid_seqs(node, entry.team)
            _write_roster(node, entry.team)
            changed = before != _valid_seqs(node, entry.team) and act.verb != "found"
            changed |= _wrote_past_dismissal(node, entry.team, act)
            if changed and not node.db.memo.get("rebuilding"):
                projections.replay(node, entry.team)


class TeamFounded(_MembershipEvent):
    kind: ClassVar[str] = "team.found"
    node_name: str

    def check(self) -> None:
        require_canonical(self.node_name, "node")

    def to_op(self, entry: LogEntry) -> MembershipOp | None:
        author = entry.event.author
        first = entry.id == entry.team
        return MembershipOp(entry.id, author, "found", author, self.node_name) if first else None


class NodeAdmitted(_MembershipEvent):
    kind: ClassVar[str] = "team.admit"
    key: Key
    name: str
    appointment: Hash | None = None

    def cites(self) -> Iterable[bytes]:
        return [self.appointment] if self.appointment else []

    def check(self) -> None:
        require_canonical(self.name, "node")

    def to_op(self, entry: LogEntry) -> MembershipOp:
        return MembershipOp(
            entry.id, entry.event.author, "admit", self.key, self.name, self.appointment
        )


class NodeRemoved(_MembershipEvent):
    kind: ClassVar[str] = "team.remove"
    key: Key
    heads: tuple[Hash, ...]
    appointment: Hash | None = None

    def cites(self) -> Iterable[bytes]:
        return [*self.heads, *([self.appointment] if self.appointment else [])]

    def to_op(self, entry: LogEntry) -> MembershipOp:
        author = entry.event.author
        return MembershipOp(
            entry.id, author, "remove", self.key, "", self.appointment, cut=self.heads
        )


class NodeRenamed(_MembershipEvent):
    kind: ClassVar[str] = "team.rename"
    name: str

    def check(self) -> None:
        require_canonical(self.name, "node")

    def to_op(self, entry: LogEntry) -> MembershipOp:
        author = entry.event.author
        return MembershipOp(entry.id, author, "rename", author, self.name)


class NodeLeft(_MembershipEvent):
    kind: ClassVar[str] = "team.leave"

    def to_op(self, entry: LogEntry) -> MembershipOp:
        return MembershipOp(entry.id, entry.event.author, "leave", entry.event.author)


class NodeReturned(_MembershipEvent):
    kind: ClassVar[str] = "team.return"
    key: Key

    def to_op(self, entry: LogEntry) -> MembershipOp:
        return MembershipOp(entry.id, entry.event.author, "return", self.key)


class AdminAppointed(_MembershipEvent):
    kind: ClassVar[str] = "team.appoint"
    key: Key

    def to_op(self, entry: LogEntry) -> MembershipOp:
        return MembershipOp(entry.id, entry.event.author, "appoint", self.key)


class AdminDismissed(_MembershipEvent):
    kind: ClassVar[str] = "team.dismiss"
    key: Key
    ends: tuple[Hash, ...]
    heads: tuple[Hash, ...]

    def cites(self) -> Iterable[bytes]:
        return [*self.ends, *self.heads]

    def to_op(self, entry: LogEntry) -> MembershipOp:
        author = entry.event.author
        return MembershipOp(entry.id, author, "dismiss", self.key, ends=self.ends, cut=self.heads)


def _write_roster(node: Node, team: bytes) -> None:
    def within(act: MembershipOp, cut: Cut) -> bool:
        place = node.place(team, act.id)
        return place is not None and place.seq <= node.ancestry(team, cut).get(place.branch, 0)

    packed = node.db.column("SELECT act FROM roster_acts WHERE team = ? ORDER BY hlc, id", team)
    roster = fold_roster((msgspec.msgpack.decode(act, type=MembershipOp) for act in packed), within)
    for key, standing in roster.items():
        row = (team, key, standing.is_member, msgspec.msgpack.encode(standing))
        node.db.run("REPLACE INTO members VALUES (?, ?, ?, ?)", *row)
        node.db.memo.pop(("counted", team, key), None)
    note_roster_changed(node, team)


def _wrote_past_dismissal(node: Node, team: bytes, act: MembershipOp) -> bool:
    """If so, what it did there as an admin, such as erasing, has ceased to count."""
    if act.verb != "dismiss":
        return False
    seen = node.ancestry(team, act.cut)
    return any(
        author_of(branch.stream) == act.subject and branch.tip_seq > seen.get(branch.number, 0)
        for branch in node.branches(team).values()
    )


def _valid_seqs(node: Node, team: bytes) -> list[int]:
    """For each branch, how far its events count now."""
    through = []
    for branch in node.branches(team).values():
        counted = last_valid_seqs(node, team, author_of(branch.stream))
        last = branch.tip_seq if counted is None else counted.get(branch.number, 0)
        through.append(max(last, branch.base_seq))
    return through

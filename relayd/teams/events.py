"""Membership events, and the roster table that they make."""

from collections.abc import Iterable
from typing import TYPE_CHECKING, ClassVar

import msgspec

from relayd import derive
from relayd.names import require_canonical
from relayd.payloads import Feature, Payload
from relayd.teams.roster import Act, Cut, fold
from relayd.teams.standing import last_counted
from relayd_sync.events import Hash, Key, author_of
from relayd_sync.log import Entry

if TYPE_CHECKING:
    from relayd.node import Node

_SCHEMA = """
CREATE TABLE roster_acts (
    team BLOB NOT NULL, hlc INTEGER NOT NULL, id BLOB NOT NULL, act BLOB NOT NULL,
    PRIMARY KEY (team, hlc, id)
) WITHOUT ROWID;
CREATE TABLE members (
    team BLOB NOT NULL, key BLOB NOT NULL, is_member INTEGER NOT NULL, standing BLOB NOT NULL,
    PRIMARY KEY (team, key)
) WITHOUT ROWID;
"""


class _Membership(Payload):
    counts_after_removal: ClassVar[bool] = True  # the roster judges these itself

    def act(self, entry: Entry) -> Act | None:
        raise NotImplementedError

    def apply(self, node: "Node", entry: Entry) -> None:
        if act := self.act(entry):
            row = (entry.team, entry.event.hlc, entry.id, msgspec.msgpack.encode(act))
            node.db.run("INSERT INTO roster_acts VALUES (?, ?, ?, ?)", *row)
            before = _counted_through(node, entry.team)
            _write_roster(node, entry.team)
            changed = before != _counted_through(node, entry.team) and act.verb != "found"
            if changed and not node.db.memo.get("rebuilding"):
                derive.replay(node, entry.team)


class Founded(_Membership):
    kind: ClassVar[str] = "team.found"
    node_name: str

    def check(self) -> None:
        require_canonical(self.node_name, "node")

    def act(self, entry: Entry) -> Act | None:
        author = entry.event.author
        first = entry.id == entry.team
        return Act(entry.id, author, "found", author, self.node_name) if first else None


class Admitted(_Membership):
    kind: ClassVar[str] = "team.admit"
    key: Key
    name: str
    appointment: Hash | None = None

    def cites(self) -> Iterable[bytes]:
        return [self.appointment] if self.appointment else []

    def check(self) -> None:
        require_canonical(self.name, "node")

    def act(self, entry: Entry) -> Act:
        return Act(entry.id, entry.event.author, "admit", self.key, self.name, self.appointment)


class Removed(_Membership):
    kind: ClassVar[str] = "team.remove"
    key: Key
    heads: tuple[Hash, ...]
    appointment: Hash | None = None

    def cites(self) -> Iterable[bytes]:
        return [*self.heads, *([self.appointment] if self.appointment else [])]

    def act(self, entry: Entry) -> Act:
        author = entry.event.author
        return Act(entry.id, author, "remove", self.key, "", self.appointment, cut=self.heads)


class Appointed(_Membership):
    kind: ClassVar[str] = "team.appoint"
    key: Key

    def act(self, entry: Entry) -> Act:
        return Act(entry.id, entry.event.author, "appoint", self.key)


class Dismissed(_Membership):
    kind: ClassVar[str] = "team.dismiss"
    key: Key
    ends: tuple[Hash, ...]
    heads: tuple[Hash, ...]

    def cites(self) -> Iterable[bytes]:
        return [*self.ends, *self.heads]

    def act(self, entry: Entry) -> Act:
        author = entry.event.author
        return Act(entry.id, author, "dismiss", self.key, ends=self.ends, cut=self.heads)


def _write_roster(node: "Node", team: bytes) -> None:
    def within(act: Act, cut: Cut) -> bool:
        place = node.place(team, act.id)
        return place is not None and place.seq <= node.ancestry(team, cut).get(place.branch, 0)

    packed = node.db.column("SELECT act FROM roster_acts WHERE team = ? ORDER BY hlc, id", team)
    roster = fold((msgspec.msgpack.decode(act, type=Act) for act in packed), within)
    for key, standing in roster.items():
        row = (team, key, standing.is_member, msgspec.msgpack.encode(standing))
        node.db.run("REPLACE INTO members VALUES (?, ?, ?, ?)", *row)
        node.db.memo.pop(("counted", team, key), None)
    node.db.memo.pop(("standings", team), None)


def _counted_through(node: "Node", team: bytes) -> list[int]:
    """For each branch, how far its events count now."""
    through = []
    for branch in node.branches(team).values():
        counted = last_counted(node, team, author_of(branch.stream))
        last = branch.tip_seq if counted is None else counted.get(branch.number, 0)
        through.append(max(last, branch.base_seq))
    return through


FEATURE = Feature(
    (Founded, Admitted, Removed, Appointed, Dismissed), ("roster_acts", "members"), _SCHEMA
)

"""This module lists the seats of a team, and finds one by its address."""

from functools import cached_property

import msgspec

from relayd.common import next_steps
from relayd.common.names import fold, suggest
from relayd.common.text import require_text
from relayd.seats.events import PERSON_SUFFIX
from relayd.teams.directory import Team
from relayd_auth.errors import BadInput, NotFound


class Seat(msgspec.Struct, frozen=True):
    """A seat is a mailbox: a name on one node.

    Events, tables and rules use `name`, which never changes. People see `label`, which a rename
    sets.
    """

    name: str
    node: bytes
    claim: bytes
    is_open: bool
    tags: tuple[str, ...]
    moved_to: bytes | None
    label: str

    @property
    def is_person(self) -> bool:
        return self.name.endswith(PERSON_SUFFIX)


def exact_address(name: str, node: bytes) -> str:
    """By the node's key, so it means the same mailbox on every machine, whoever holds the name."""
    return f"{name.removesuffix(PERSON_SUFFIX)}@{node.hex()}"


class Seats:
    """This class looks up a team's seats.

    Make one per operation, since it remembers what it has read.

    Only `open` and `holders` read every seat; the rest reads just the names that it is asked for.
    """

    def __init__(self, team: Team) -> None:
        self.team = team
        self._named: dict[str, list[Seat]] = {}

    def _select(self, condition: str = "1", *values: object) -> list[Seat]:
        rows = self.team.node.db.rows(
            "SELECT name, node, claim, is_open, tags, moved_to FROM mailboxes"
            f" WHERE team = ? AND {condition}",
            *(self.team.id, *values),
        )
        return [
            Seat(name, key, claim, bool(is_open), tuple(tags.split()), to, self.label(name, key))
            for name, key, claim, is_open, tags, to in rows
        ]

    @cached_property
    def _renames(self) -> dict[tuple[str, bytes], list[str]]:
        query = "SELECT name, node, label FROM seat_names WHERE team = ? ORDER BY hlc, id"
        found: dict[tuple[str, bytes], list[str]] = {}
        for name, key, label in self.team.node.db.rows(query, self.team.id):
            found.setdefault((name, key), []).append(label)
        return found

    @cached_property
    def _renamed_to(self) -> dict[str, list[tuple[str, bytes]]]:
        found: dict[str, list[tuple[str, bytes]]] = {}
        for mailbox, labels in self._renames.items():
            for label in labels:
                found.setdefault(label, []).append(mailbox)
        return found

    def later_names(self, name: str, node: bytes) -> list[str]:
        """What a mailbox was renamed to, oldest first."""
        return self._renames.get((name, node), [])

    def label(self, name: str, node: bytes) -> str:
        """What a mailbox is called now."""
        return [name, *self.later_names(name, node)][-1]

    def ever_called(self, name: str) -> list[Seat]:
        """The mailboxes that have or had this name."""
        renamed = (
            self.get(first, self.current_node(first, key))
            for first, key in self._renamed_to.get(name, ())
        )
        return list(dict.fromkeys([*self.named(name), *filter(None, renamed)]))

    def reached_by(self, name: str) -> Seat | None:
        """The seat that a plain name leads to. A present name beats a former one.

        Next, a seat that was made with the name wins, since nodes of format 1 know no other.
        """
        return min(
            (seat for seat in self.ever_called(name) if self.is_open(seat) and not seat.is_person),
            key=lambda seat: (seat.label != name, seat.name != name, seat.claim),
            default=None,
        )

    def on_node(self, name: str, node: bytes) -> Seat | None:
        """That node's mailbox, open or not, that has or had this name."""
        return next((seat for seat in self.ever_called(name) if seat.node == node), None)

    def first_name(self, name: str, node: bytes) -> str:
        """The name in the log of the seat that `name` would mean on that node."""
        seat = self.on_node(name, node) or self.reached_by(name)
        return seat.name if seat else name

    def is_reached_by_label(self, seat: Seat) -> bool:
        return self.reached_by(seat.label) == seat

    def is_open(self, seat: Seat) -> bool:
        return seat.is_open and seat.node in self.team.members

    @cached_property
    def open(self) -> list[Seat]:
        every = self._select()
        self._named = {}
        for seat in every:
            self._named.setdefault(seat.name, []).append(seat)
        return list(filter(self.is_open, every))

    def open_where(self, condition: str, *values: object) -> list[Seat]:
        """In the SQL condition, ?1 is the team and the values follow."""
        return list(filter(self.is_open, self._select(f"is_open AND ({condition})", *values)))

    @cached_property
    def holders(self) -> dict[str, Seat]:
        return {seat.name: seat for seat in self.open if self.holds_name(seat)}

    def named(self, name: str) -> list[Seat]:
        if name not in self._named:
            self._named[name] = self._select("name = ?", name)
        return self._named[name]

    def get(self, name: str, node: bytes) -> Seat | None:
        return next((seat for seat in self.named(name) if seat.node == node), None)

    def holder(self, name: str) -> Seat | None:
        """Of concurrent claims to a name, the lowest hash holds it. No person holds one."""
        claims = (seat for seat in self.named(name) if self.is_open(seat) and not seat.is_person)
        return min(claims, key=lambda seat: seat.claim, default=None)

    def holds_name(self, seat: Seat) -> bool:
        return self.holder(seat.name) == seat

    def address(self, name: str, node: bytes) -> str:
        """How a mailbox is printed: its name alone, unless that would reach another one."""
        if name.endswith(PERSON_SUFFIX):
            return name + self.team.node_name(node)
        now_on = self.current_node(name, node)
        label = self.label(name, now_on)
        reached = self.reached_by(label)
        if reached is None or (reached.name, reached.node) == (name, now_on):
            return label
        return f"{label}@{self.team.node_name(node)}"

    def current_node(self, name: str, node: bytes) -> bytes:
        """Where mail that was addressed to this mailbox is read now, after any takeovers."""
        passed = set()
        while (seat := self.get(name, node)) and seat.moved_to and node not in passed:
            passed.add(node)
            node = seat.moved_to
        return node

    def source_nodes(self, seat: Seat) -> list[bytes]:
        """The nodes whose mailboxes of this name are read as this seat."""
        nodes = [other.node for other in self.named(seat.name)]
        return [node for node in nodes if self.current_node(seat.name, node) == seat.node]

    def find(self, address: str) -> Seat:
        """An open mailbox by `NAME` or `NAME@NODE`."""
        name, at, node_name = fold(address.strip()).partition("@")
        require_text(address, "address")
        if not name:
            raise BadInput(f"{address!r} names no seat.", "Write NAME, or NAME@NODE.")
        node = self.team.find_node(node_name) if at else None
        if not at and (holder := self.reached_by(name)):
            return holder
        found = [
            seat
            for seat in (*self.ever_called(name), *self.named(name + PERSON_SUFFIX))
            if self.is_open(seat) and node in (None, seat.node)
        ]
        if len(found) == 1 or (found and at):
            return max(found, key=lambda seat: seat.is_person)
        known = [self.address(seat.name, seat.node) for seat in found or self.open]
        raise NotFound(
            f"The team {self.team.name} has no seat {address.strip()!r}.",
            suggest(fold(address), known)
            or (next_steps.LIST_SEATS, " shows the seats, and `relayd seat add NAME` makes one."),
        )

    def find_here_first(self, address: str) -> Seat:
        """As `find`, but a plain name means this node's open mailbox, if it has one."""
        seat = self.find(address)
        if "@" in address or seat.node == self.team.node.me:
            return seat
        own = self.on_node(fold(address.strip()), self.team.node.me)
        return own if own and own.is_open else seat


def count_open_seats(team: Team) -> int:
    query = "SELECT node, count(*) FROM mailboxes WHERE team = ? AND is_open GROUP BY node"
    return sum(count for key, count in team.node.db.rows(query, team.id) if key in team.members)

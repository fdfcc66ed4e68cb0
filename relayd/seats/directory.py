"""The seats of a team, and finding one by its address."""

import msgspec

from relayd.names import fold, suggest
from relayd.seats.events import PERSON_MARK
from relayd.teams.directory import Team
from relayd_auth.errors import BadInput, NotFound


class Seat(msgspec.Struct, frozen=True):
    """A mailbox: a name on one node."""

    name: str
    node: bytes
    claim: bytes
    is_open: bool
    tags: tuple[str, ...]
    moved_to: bytes | None

    @property
    def is_person(self) -> bool:
        return self.name.endswith(PERSON_MARK)


def exact_address(name: str, node: bytes) -> str:
    """By the node's key, so it means the same mailbox on every machine, whoever holds the name."""
    return f"{name.removesuffix(PERSON_MARK)}@{node.hex()}"


class Seats:
    """A team's seats as they stand. Make one per operation."""

    def __init__(self, team: Team) -> None:
        self.team = team
        rows = team.node.db.rows(
            "SELECT name, node, claim, is_open, tags, moved_to FROM mailboxes WHERE team = ?",
            team.id,
        )
        self._all = {
            (name, key): Seat(name, key, claim, bool(is_open), tuple(tags.split()), moved_to)
            for name, key, claim, is_open, tags, moved_to in rows
        }
        self.open = [s for s in self._all.values() if s.is_open and s.node in team.members]
        # Of concurrent claims to a name, the lowest hash holds it.
        by_claim = sorted(self.open, key=lambda seat: seat.claim, reverse=True)
        self.holders = {seat.name: seat for seat in by_claim if not seat.is_person}

    def get(self, name: str, node: bytes) -> Seat | None:
        return self._all.get((name, node))

    def named(self, name: str) -> list[Seat]:
        return [seat for seat in self._all.values() if seat.name == name]

    def holds_name(self, seat: Seat) -> bool:
        return self.holders.get(seat.name) == seat

    def address(self, name: str, node: bytes) -> str:
        """How a mailbox is printed: its name alone, unless that would reach another one."""
        if name.endswith(PERSON_MARK):
            return name + self.team.node_name(node)
        holder = self.holders.get(name)
        if holder is None or self.current_node(name, node) == holder.node:
            return name
        return f"{name}@{self.team.node_name(node)}"

    def current_node(self, name: str, node: bytes) -> bytes:
        """Where mail that was addressed to this mailbox is read now, after any takeovers."""
        passed = set()
        while (seat := self.get(name, node)) and seat.moved_to and node not in passed:
            passed.add(node)
            node = seat.moved_to
        return node

    def feeding(self, seat: Seat) -> list[bytes]:
        """The nodes whose mailboxes of this name are read as this seat."""
        nodes = [other.node for other in self.named(seat.name)]
        return [node for node in nodes if self.current_node(seat.name, node) == seat.node]

    def find(self, address: str) -> Seat:
        """An open mailbox by `NAME` or `NAME@NODE`."""
        name, at, node_name = fold(address.strip()).partition("@")
        if not name:
            raise BadInput(f"{address!r} names no seat.", "Write NAME, or NAME@NODE.")
        node = self.team.find_node(node_name) if at else None
        found = [
            seat
            for seat in self.open
            if seat.name.removesuffix(PERSON_MARK) == name and node in (None, seat.node)
        ]
        if name in self.holders and not at:
            return self.holders[name]
        if len(found) == 1 or (found and at):
            return max(found, key=lambda seat: seat.is_person)
        known = [self.address(seat.name, seat.node) for seat in found or self.open]
        raise NotFound(
            f"The team {self.team.name} has no seat {address.strip()!r}.",
            suggest(fold(address), known)
            or "`relayd seat list` shows the seats, and `relayd seat add NAME` makes one.",
        )

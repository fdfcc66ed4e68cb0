"""Receipts: one per recipient, moving only forward."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from relayd.mail.events import Receipt
from relayd.mail.messages import Stale, load, locate
from relayd.mail.tables import State
from relayd.node import Node
from relayd.seats.directory import Seat, Seats
from relayd.teams.directory import team_by_id
from relayd.times import rfc3339

_IDS_PER_EVENT = 5000


class Delivery(msgspec.Struct):
    seat: str
    node: str
    state: str
    at: str
    stale: Stale | None = None  # why it will not be handed over, if it has not been


def receipts(node: Node, prefix: str) -> list[Delivery]:
    found = locate(node, prefix)
    seats = Seats(team_by_id(node, found.team))
    query = "SELECT seat, node, state, at_ms FROM deliveries WHERE pos = ?"
    stale = load(seats, found.pos).stale
    return [
        Delivery(
            seats.address(name, key),
            seats.team.node_name(seats.current_node(name, key)),
            State(state).name,
            rfc3339(at_ms),
            stale if state < State.read else None,
        )
        for name, key, state, at_ms in node.db.rows(query, found.pos)
    ]


def mark(seats: Seats, seat: Seat, state: State, ids: Iterable[bytes]) -> None:
    """Move the seat's receipts for these messages forward. Other messages are passed over."""
    node, feeding = seats.team.node, seats.feeding(seat)
    query = (
        "SELECT node FROM events JOIN deliveries USING (pos)"
        " WHERE id = ? AND seat = ? AND state < ?"
    )
    behind = [
        each
        for each in dict.fromkeys(ids)
        if set(node.db.column(query, each, seat.name, state)).intersection(feeding)
    ]
    taken_from = tuple(key for key in feeding if key != node.me)
    _record(node, seats.team.id, state, behind, seat=seat.name, taken_from=taken_from)


def confirm_arrivals(node: Node, team: bytes) -> None:
    """Say, in one event, that mail for this node's seats is on its disk."""
    arrived = node.db.column(
        "SELECT DISTINCT id FROM deliveries INDEXED BY deliveries_in_transit"
        " JOIN events USING (pos) WHERE node = ? AND team = ? AND state = 0",
        node.me,
        team,
    )
    _record(node, team, State.replicated, arrived)


def _record(node: Node, team: bytes, state: State, ids: Sequence[bytes], **whose: Any) -> None:
    for start in range(0, len(ids), _IDS_PER_EVENT):
        name: Any = state.name
        node.record(team, Receipt(name, tuple(ids[start : start + _IDS_PER_EVENT]), **whose))

"""This module keeps receipts: one per recipient, moving only forward."""

from collections.abc import Iterable, Sequence
from typing import Any

import msgspec

from relayd.common.times import rfc3339
from relayd.files.holders import missing_names
from relayd.mail.events import Receipt
from relayd.mail.messages import StaleReason, load, locate, parts_of
from relayd.mail.tables import DeliveryState
from relayd.seats.directory import Seat, Seats
from relayd.seats.people import open_addressed_mailbox
from relayd.store.node import Node
from relayd.teams.directory import team_by_id

_IDS_PER_EVENT = 5000
_UNCONFIRMED = (
    "FROM deliveries d INDEXED BY deliveries_in_transit JOIN events USING (pos)"
    " WHERE node = ?1 AND team = ?2 AND state = 0"
    " AND NOT EXISTS (SELECT 1 FROM attachment_targets WHERE node = ?1 AND pos = d.pos)"
)


class Delivery(msgspec.Struct):
    seat: str
    node: str
    state: str
    at: str
    stale: StaleReason | None = None  # why it will not be handed over, if it has not been
    missing_files: list[str] = []  # the attachments that its node has not confirmed


def receipts(node: Node, prefix: str) -> list[Delivery]:
    found = locate(node, prefix)
    seats = Seats(team_by_id(node, found.team))
    query = "SELECT seat, node, state, at_ms FROM deliveries WHERE pos = ?"
    stale = load(seats, found.pos).stale
    shown = []
    for part in parts_of(node, found.id):
        for name, key, state, at_ms in node.db.rows(query, part.pos):
            missing = missing_names(node, part.pos, key)
            # A node of format 1 confirms the text, and knows nothing of the files.
            is_text_only = missing and state == DeliveryState.replicated
            shown.append(
                Delivery(
                    seats.address(name, key),
                    seats.team.node_name(seats.current_node(name, key)),
                    (DeliveryState.stored if is_text_only else DeliveryState(state)).name,
                    rfc3339(at_ms),
                    stale if state < DeliveryState.read else None,
                    missing,
                )
            )
    return shown


def mark(seats: Seats, seat: Seat, state: DeliveryState, ids: Iterable[bytes]) -> None:
    """Move the seat's receipts for these messages forward. Other messages are passed over."""
    node, feeding = seats.team.node, seats.source_nodes(seat)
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


def has_unconfirmed(node: Node, team: bytes) -> bool:
    return bool(node.db.value(f"SELECT 1 {_UNCONFIRMED} LIMIT 1", node.me, team))


def confirm_arrivals(node: Node, team: bytes) -> None:
    """The receipt is deferred, so that the mail can be read before it is signed."""
    if has_unconfirmed(node, team):
        node.defer(lambda _: _record_arrivals(node, team))


def _record_arrivals(node: Node, team: bytes) -> None:
    """Say, in one event, that mail for this node's seats is on its disk, with all of its files."""
    arrived = node.db.column(f"SELECT DISTINCT id {_UNCONFIRMED}", node.me, team)
    _record(node, team, DeliveryState.replicated, arrived)
    if arrived:
        open_addressed_mailbox(team_by_id(node, team))


def _record(
    node: Node, team: bytes, state: DeliveryState, ids: Sequence[bytes], **whose: Any
) -> None:
    for start in range(0, len(ids), _IDS_PER_EVENT):
        name: Any = state.name
        node.record(team, Receipt(name, tuple(ids[start : start + _IDS_PER_EVENT]), **whose))

"""This module reads a seat's unread mail.

Callers hand a message over first, and mark it read afterwards.
"""

from collections.abc import Iterable, Iterator

import msgspec

from relayd.mail.messages import LazyMessages, MessageHeader, load_header, locate_in
from relayd.mail.receipts import mark
from relayd.mail.tables import UNREAD, DeliveryState, WakePolicy
from relayd.seats.caller import Actor
from relayd.seats.directory import Seat, Seats
from relayd_auth.errors import NotFound, Refused

LEFT_UNREAD = "You are a helper of this seat's agent, so this mail stays unread for that agent."


class Counts(msgspec.Struct):
    unread: int = 0
    unnoticed: int = 0


class UnreadDelivery(msgspec.Struct, frozen=True, order=True):
    hlc: int
    id: bytes
    pos: int
    state: int


class Listed(MessageHeader, kw_only=True):
    noticed: bool


def counts(seats: Seats, seat: Seat) -> Counts:
    total, db, now_ms = Counts(), seats.team.node.db, seats.team.node.now_ms()
    for node in seats.source_nodes(seat):
        unread, unnoticed = db.row(
            "SELECT unread, unnoticed FROM mail_counts WHERE team = ? AND seat = ? AND node = ?",
            *(seats.team.id, seat.name, node),
        ) or (0, 0)
        expired, expired_unnoticed = db.row(
            "SELECT count(*), total(state < 2) FROM deliveries INDEXED BY deliveries_expiring"
            " WHERE team = ? AND seat = ? AND node = ? AND state < 3 AND NOT withdrawn"
            " AND expires_ms <= ?",
            *(seats.team.id, seat.name, node, now_ms),
        )
        total.unread += unread - expired
        total.unnoticed += unnoticed - int(expired_unnoticed)
    return total


def unread(
    seats: Seats, seat: Seat, limit: int = 0, *, waking: bool = False
) -> list[UnreadDelivery]:
    """Oldest first; a limit of 0 is all. `waking` leaves out mail that must wake nobody."""
    found = {
        row[1]: UnreadDelivery(*row)
        for node in seats.source_nodes(seat)
        for row in seats.team.node.db.rows(
            "SELECT d.hlc, id, pos, state FROM deliveries d INDEXED BY deliveries_unread"
            " CROSS JOIN events USING (pos) WHERE d.team = ? AND seat = ? AND d.node = ?"
            f" AND {UNREAD} AND wakes >= ?"
            " ORDER BY d.hlc, id LIMIT ?",
            *(seats.team.id, seat.name, node, seats.team.node.now_ms(), waking, limit or -1),
        )
    }
    return sorted(found.values())[: limit or None]


def unnoticed(
    seats: Seats, seat: Seat, limit: int = 0, *, from_people: bool = False
) -> list[UnreadDelivery]:
    """Mail that wakes, and that no agent was told of. With a limit, it is any such mail."""
    found = {
        UnreadDelivery(*row)
        for node in seats.source_nodes(seat)
        for wakes in (
            [WakePolicy.always] if from_people else [WakePolicy.within_budget, WakePolicy.always]
        )
        for row in seats.team.node.db.rows(
            "SELECT d.hlc, id, pos, state FROM deliveries d INDEXED BY deliveries_unnoticed"
            " CROSS JOIN events USING (pos) WHERE team = ? AND seat = ? AND node = ? AND wakes = ?"
            " AND state < 2 AND NOT withdrawn AND coalesce(expires_ms, 9e18) > ? LIMIT ?",
            *(seats.team.id, seat.name, node, wakes, seats.team.node.now_ms(), limit or -1),
        )
    }
    return sorted(found)[: limit or None]


def urgent(seats: Seats, seat: Seat) -> list[UnreadDelivery]:
    """Urgent mail that no agent was told of, oldest first."""
    return _find(seats, seat, "deliveries_urgent", "urgent AND state < 2", -1)


def first_noticed(seats: Seats, seat: Seat) -> UnreadDelivery | None:
    """One message that an agent was told of and did not read. It is the same until it is read."""
    return next(iter(_find(seats, seat, "deliveries_noticed", "state = 2", 1)), None)


def _find(seats: Seats, seat: Seat, index: str, condition: str, limit: int) -> list[UnreadDelivery]:
    return sorted(
        UnreadDelivery(*row)
        for node in seats.source_nodes(seat)
        for row in seats.team.node.db.rows(
            f"SELECT d.hlc, id, pos, state FROM deliveries d INDEXED BY {index}"
            " CROSS JOIN events USING (pos) WHERE team = ? AND seat = ? AND node = ?"
            f" AND {condition} AND NOT withdrawn AND coalesce(expires_ms, 9e18) > ? LIMIT ?",
            *(seats.team.id, seat.name, node, seats.team.node.now_ms(), limit),
        )
    )


def is_any_unread(seats: Seats, seat: Seat, ids: Iterable[bytes]) -> bool:
    node, feeding = seats.team.node, set(seats.source_nodes(seat))
    query = (
        "SELECT node FROM events CROSS JOIN deliveries USING (pos)"
        f" WHERE id = ? AND seat = ? AND {UNREAD}"
    )
    return any(feeding & set(node.db.column(query, each, seat.name, node.now_ms())) for each in ids)


def has_waking_mail(seats: Seats, name: str, node: bytes) -> bool:
    seat = seats.get(name, node)
    return bool(seat and unread(seats, seat, 1, waking=True))


def waiting_mail(actor: Actor) -> Counts | None:
    """What ends a wait."""
    found = unread(actor.seats, actor.seat, 1, waking=True)
    return counts(actor.seats, actor.seat) if found else None


def unread_messages(actor: Actor, limit: int = 0) -> LazyMessages:
    found = unread(actor.seats, actor.seat, limit)
    return LazyMessages(actor.seats, (each.pos for each in found), actor.seat.name)


def list_unread(seats: Seats, seat: Seat, limit: int = 0) -> Iterator[Listed]:
    for each in unread(seats, seat, limit):
        header = msgspec.structs.asdict(load_header(seats, each.pos, seat.name))
        yield Listed(**header, noticed=each.state == DeliveryState.noticed)


def messages_by_id(actor: Actor, prefixes: Iterable[str]) -> LazyMessages:
    """Any of the team's messages, whether or not they are for this seat."""
    positions = (locate_in(actor.team, prefix).pos for prefix in prefixes)
    return LazyMessages(actor.seats, positions, actor.seat.name)


def mark_read(actor: Actor, ids: Iterable[str]) -> None:
    """Call this only after the bodies were written out."""
    if not actor.helper:
        mark(actor.seats, actor.seat, DeliveryState.read, [bytes.fromhex(each) for each in ids])


def acknowledge(actor: Actor, prefixes: Iterable[str]) -> list[str]:
    node, seat = actor.node, actor.seat
    if actor.helper:
        raise Refused(
            f"A helper of {actor.address} may not archive its mail.",
            "Leave this to the agent that started you.",
        )
    with node.transaction():
        ids = []
        for prefix in prefixes:
            found = locate_in(actor.team, prefix)
            query = "SELECT node FROM deliveries WHERE pos = ? AND seat = ?"
            addressed = node.db.column(query, found.pos, seat.name)
            if not set(addressed) & set(actor.seats.source_nodes(seat)):
                raise NotFound(
                    f"The message {prefix} was not sent to {actor.address}.",
                    "Only a recipient acknowledges a message; name it with --as.",
                )
            ids.append(found.id)
        mark(actor.seats, seat, DeliveryState.acked, ids)
    return [each.hex() for each in dict.fromkeys(ids)]

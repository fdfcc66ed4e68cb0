"""A seat's unread mail. Callers hand a message over first, and mark it read afterwards."""

from collections.abc import Iterable, Iterator

import msgspec

from relayd.mail.messages import Header, Message, load, locate_in
from relayd.mail.receipts import mark
from relayd.mail.tables import UNREAD, State
from relayd.seats.caller import Actor
from relayd.seats.directory import Seat, Seats
from relayd_auth.errors import NotFound


class Counts(msgspec.Struct):
    unread: int = 0
    unnoticed: int = 0


class Unread(msgspec.Struct, frozen=True, order=True):
    hlc: int
    id: bytes
    pos: int
    state: int


class Listed(Header, kw_only=True):
    noticed: bool


def counts(seats: Seats, seat: Seat) -> Counts:
    total, db, now_ms = Counts(), seats.team.node.db, seats.team.node.now_ms()
    for node in seats.feeding(seat):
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


def unread(seats: Seats, seat: Seat, limit: int = 0, *, waking: bool = False) -> list[Unread]:
    """Oldest first; a limit of 0 is all. `waking` leaves out mail that must wake nobody."""
    found = {
        row[1]: Unread(*row)
        for node in seats.feeding(seat)
        for row in seats.team.node.db.rows(
            "SELECT d.hlc, id, pos, state FROM deliveries d CROSS JOIN messages USING (pos)"
            " CROSS JOIN events USING (pos) WHERE d.team = ? AND seat = ? AND d.node = ?"
            f" AND {UNREAD} AND NOT (? AND (after_removal OR import_key IS NOT NULL))"
            " ORDER BY d.hlc, id LIMIT ?",
            *(seats.team.id, seat.name, node, seats.team.node.now_ms(), waking, limit or -1),
        )
    }
    return sorted(found.values())[: limit or None]


def waiting_mail(actor: Actor) -> Counts | None:
    """What ends a wait."""
    found = unread(actor.seats, actor.seat, 1, waking=True)
    return counts(actor.seats, actor.seat) if found else None


def unread_messages(actor: Actor, limit: int = 0) -> Iterator[Message]:
    return (load(actor.seats, each.pos) for each in unread(actor.seats, actor.seat, limit))


def list_unread(seats: Seats, seat: Seat, limit: int = 0) -> Iterator[Listed]:
    for each in unread(seats, seat, limit):
        message = load(seats, each.pos)
        header = {field: getattr(message, field) for field in Header.__struct_fields__}
        yield Listed(**header, noticed=each.state == State.noticed)


def open_messages(actor: Actor, prefixes: Iterable[str]) -> list[Message]:
    """Any of the team's messages, whether or not they are for this seat."""
    return [load(actor.seats, locate_in(actor.team, prefix).pos) for prefix in prefixes]


def mark_read(actor: Actor, ids: Iterable[str]) -> None:
    """Call this only after the bodies were written out."""
    mark(actor.seats, actor.seat, State.read, [bytes.fromhex(each) for each in ids])


def acknowledge(actor: Actor, prefixes: Iterable[str]) -> list[str]:
    node, seat = actor.node, actor.seat
    with node.transaction():
        ids = []
        for prefix in prefixes:
            found = locate_in(actor.team, prefix)
            query = "SELECT node FROM deliveries WHERE pos = ? AND seat = ?"
            addressed = node.db.column(query, found.pos, seat.name)
            if not set(addressed) & set(actor.seats.feeding(seat)):
                raise NotFound(
                    f"The message {prefix} was not sent to {actor.address}.",
                    "Only a recipient acknowledges a message; name it with --as.",
                )
            ids.append(found.id)
        mark(actor.seats, seat, State.acked, ids)
    return [each.hex() for each in dict.fromkeys(ids)]

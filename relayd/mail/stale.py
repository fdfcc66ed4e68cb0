"""Taking mail back, and warning of mail that has crossed."""

import msgspec

from relayd.mail.events import Retracted
from relayd.mail.messages import Located, locate_in
from relayd.mail.tables import UNREAD, State
from relayd.names import short_id
from relayd.seats.caller import Actor
from relayd.seats.directory import Seat
from relayd_auth.errors import Refused

_LOOKED_AT = 200  # of a sender's newest unread mail


class Retraction(msgspec.Struct):
    id: str
    already_read_by: list[str]  # as far as this node has heard


def own_message(actor: Actor, prefix: str) -> Located:
    found = locate_in(actor.team, prefix)
    sender = actor.node.db.row("SELECT sender, node FROM messages WHERE pos = ?", found.pos)
    if sender != (actor.seat.name, actor.node.me):
        raise Refused(
            f"The message {prefix} was not sent by {actor.address} from this node.",
            "Only its sender takes a message back. Send a reply that corrects it.",
        )
    return found


def retract(actor: Actor, prefix: str) -> Retraction:
    node = actor.node
    with node.transaction():
        actor.team.require_membership()
        found = own_message(actor, prefix)
        if not node.db.value("SELECT retracted FROM messages WHERE pos = ?", found.pos):
            node.record(actor.team.id, Retracted(found.id))
        query = "SELECT seat, node FROM deliveries WHERE pos = ? AND state >= ?"
        readers = node.db.rows(query, found.pos, State.read)
    return Retraction(found.id.hex(), [actor.seats.address(*reader) for reader in readers])


def left_out(actor: Actor, replaced: Located, recipients: list[Seat]) -> list[str]:
    """A warning, if a replacement does not go to everyone who was sent what it replaces."""
    seats, now = actor.seats, {(seat.name, seat.node) for seat in recipients}
    before = actor.node.db.rows("SELECT seat, node FROM deliveries WHERE pos = ?", replaced.pos)
    missed = [
        seats.address(name, key)
        for name, key in before
        if (name, seats.current_node(name, key)) not in now
    ]
    warning = f"{short_id(replaced.id)} is withdrawn from {', '.join(missed)} too, who get nothing."
    return [warning] if missed else []


def crossed(actor: Actor, recipients: list[Seat], answered: bytes | None) -> list[str]:
    """A warning for each recipient whose mail the sender has not read."""
    node, seats, newest = actor.node, actor.seats, {}
    for key in seats.feeding(actor.seat):
        for name, author, message in node.db.rows(
            "SELECT sender, m.node, id FROM (SELECT pos, hlc FROM deliveries WHERE team = ? "
            f"AND seat = ? AND node = ? AND {UNREAD} ORDER BY hlc DESC LIMIT ?) d"
            " CROSS JOIN messages m USING (pos) CROSS JOIN events USING (pos)"
            " WHERE room_pos IS NULL ORDER BY d.hlc",
            *(actor.team.id, actor.seat.name, key, node.now_ms(), _LOOKED_AT),
        ):
            if message != answered:
                newest[name, seats.current_node(name, author)] = message
    return [
        f"Your mail has crossed: {seats.address(seat.name, seat.node)} sent you "
        f"{short_id(newest[seat.name, seat.node])}, which you have not read."
        for seat in recipients
        if (seat.name, seat.node) in newest and seat != actor.seat
    ]

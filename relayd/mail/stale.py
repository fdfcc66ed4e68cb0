"""This module takes mail back, and warns of mail that has crossed."""

import msgspec

from relayd.common.names import SHORT_ID, short_id
from relayd.mail.events import MessageRetracted
from relayd.mail.messages import MessageRef, locate_in, parts_of
from relayd.mail.tables import UNREAD, DeliveryState
from relayd.seats.caller import Actor
from relayd.seats.directory import Seat
from relayd_auth.errors import Refused

_MAX_CHECKED = 200  # of a sender's newest unread mail


class Retraction(msgspec.Struct):
    id: str
    already_read_by: list[str]  # as far as this node has heard

    def erasing_hint(self) -> str:
        return f"Retracting keeps the text. To destroy a secret: relayd erase {self.id[:SHORT_ID]}"


def own_message(actor: Actor, prefix: str) -> MessageRef:
    found = locate_in(actor.team, prefix)
    sender = actor.node.db.row("SELECT sender, node FROM messages WHERE pos = ?", found.pos)
    if sender != (actor.seat.name, actor.node.me):
        raise Refused(
            f"The message {prefix} was not sent by {actor.address} from this node.",
            "Only its sender can retract a message. Send a reply that corrects it.",
        )
    return found


def retract(actor: Actor, prefix: str) -> Retraction:
    node = actor.node
    with node.transaction():
        actor.team.require_membership()
        found = own_message(actor, prefix)
        readers = []
        for part in parts_of(node, found.id):
            if not node.db.value("SELECT retracted FROM messages WHERE pos = ?", part.pos):
                node.record(actor.team.id, MessageRetracted(part.id))
            query = "SELECT seat, node FROM deliveries WHERE pos = ? AND state >= ?"
            readers += node.db.rows(query, part.pos, DeliveryState.read)
    return Retraction(found.id.hex(), [actor.seats.address(*reader) for reader in readers])


def dropped_recipient_warnings(
    actor: Actor, replaced: MessageRef, recipients: list[Seat]
) -> list[str]:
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


def crossed_mail_warnings(
    actor: Actor, recipients: list[Seat], answered: bytes | None
) -> list[str]:
    """A warning for each recipient whose mail the sender has not read."""
    node, seats, newest = actor.node, actor.seats, {}
    for key in seats.source_nodes(actor.seat):
        for name, author, message in node.db.rows(
            "SELECT sender, m.node, id FROM (SELECT pos, hlc FROM deliveries WHERE team = ? "
            f"AND seat = ? AND node = ? AND {UNREAD} ORDER BY hlc DESC LIMIT ?) d"
            " CROSS JOIN messages m USING (pos) CROSS JOIN events USING (pos)"
            " WHERE room_pos IS NULL ORDER BY d.hlc",
            *(actor.team.id, actor.seat.name, key, node.now_ms(), _MAX_CHECKED),
        ):
            if message != answered:
                newest[name, seats.current_node(name, author)] = message
    return [
        f"Your mail has crossed: {seats.address(seat.name, seat.node)} sent you "
        f"{short_id(newest[seat.name, seat.node])}, which you have not read."
        for seat in recipients
        if (seat.name, seat.node) in newest and seat != actor.seat
    ]

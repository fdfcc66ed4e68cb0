"""This module sends mail from relayd itself, to tell a seat what it would otherwise miss."""

from relayd.common.limits import MAX_SUBJECT
from relayd.mail.events import MessageSent
from relayd.seats.directory import Seat
from relayd.seats.manage import RELAYD
from relayd.store.node import Node
from relayd.teams.directory import Team


def was_sent(node: Node, key: str) -> bool:
    query = "SELECT 1 FROM messages WHERE send_key = ? AND sender = ? AND node = ?"
    return bool(node.db.value(query, key, RELAYD, node.me))


def send_system_mail(
    team: Team, seat: Seat, subject: str, body: str, key: str | None = None
) -> None:
    """With a key, this node tells it only once."""
    node = team.node
    with node.transaction():
        if node.me in team.members and not (key and was_sent(node, key)):
            to = ((seat.name, seat.node),)
            node.record(team.id, MessageSent(RELAYD, to, subject[:MAX_SUBJECT], body, key=key))

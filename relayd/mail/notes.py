"""Mail from relayd itself, to tell a seat of something that it would otherwise miss."""

from relayd.mail.events import Sent
from relayd.mail.limits import MAX_SUBJECT
from relayd.node import Node
from relayd.seats.directory import Seat
from relayd.seats.manage import RELAYD
from relayd.teams.directory import Team


def was_told(node: Node, key: str) -> bool:
    query = "SELECT 1 FROM messages WHERE send_key = ? AND sender = ? AND node = ?"
    return bool(node.db.value(query, key, RELAYD, node.me))


def tell(team: Team, seat: Seat, subject: str, body: str, key: str | None = None) -> None:
    """With a key, this node tells it only once."""
    node = team.node
    with node.transaction():
        if node.me in team.members and not (key and was_told(node, key)):
            to = ((seat.name, seat.node),)
            node.record(team.id, Sent(RELAYD, to, subject[:MAX_SUBJECT], body, key=key))

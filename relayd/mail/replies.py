"""Finding the answer to a question. Nothing here marks anything read."""

from relayd.mail.messages import Message, load, locate_in
from relayd.seats.caller import Actor


def replies_to(actor: Actor, prefix: str) -> list[Message]:
    """The direct replies to a message that were sent to this seat, oldest first."""
    asked, feeding = locate_in(actor.team, prefix), actor.seats.feeding(actor.seat)
    rows = actor.node.db.rows(
        "SELECT pos, d.node FROM messages m CROSS JOIN deliveries d USING (pos)"
        " WHERE thread_pos = (SELECT coalesce(thread_pos, pos) FROM messages WHERE pos = ?1)"
        " AND pos > ?1 AND seat = ?2 AND NOT after_removal ORDER BY m.hlc",
        *(asked.pos, actor.seat.name),
    )
    later = (load(actor.seats, pos) for pos, node in rows if node in feeding)
    return [message for message in later if message.reply_to == asked.id.hex()]

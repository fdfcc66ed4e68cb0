"""This module finds the answer to a question. Nothing here marks anything read."""

from relayd.mail.messages import LazyMessages, load_header, locate_in
from relayd.seats.caller import Actor


def replies_to(actor: Actor, prefix: str) -> LazyMessages:
    """The direct replies that were sent to this seat and still stand, oldest first."""
    asked, feeding = locate_in(actor.team, prefix), actor.seats.source_nodes(actor.seat)
    rows = actor.node.db.rows(
        "SELECT pos, d.node FROM messages m CROSS JOIN deliveries d USING (pos)"
        " WHERE thread_pos = (SELECT coalesce(thread_pos, pos) FROM messages WHERE pos = ?1)"
        " AND pos > ?1 AND seat = ?2 AND NOT after_removal ORDER BY m.hlc",
        *(asked.pos, actor.seat.name),
    )
    later = ((pos, load_header(actor.seats, pos)) for pos, node in rows if node in feeding)
    answering = (pos for pos, each in later if each.reply_to == asked.id.hex() and not each.stale)
    return LazyMessages(actor.seats, answering, actor.seat.name)

"""A team's direct mail as conversations. Nothing here marks anything read."""

import msgspec

from relayd.mail.messages import Message, load, locate_in
from relayd.seats.directory import Seats
from relayd.teams.directory import Team


class Thread(msgspec.Struct):
    first: Message
    last: Message
    length: int


def recent_threads(team: Team, limit: int, before: str | None = None) -> list[Thread]:
    """The latest to have been written in, first. `before` is the last message of one of them."""
    db, seats, edge = team.node.db, Seats(team), (2**63 - 1, 0)
    if before:
        edge = db.row("SELECT hlc, pos FROM messages WHERE pos = ?", locate_in(team, before).pos)
    rows = db.rows(
        "SELECT coalesce(thread_pos, pos), pos FROM messages m"
        " WHERE team = ?1 AND room_pos IS NULL AND NOT is_copy AND (hlc, pos) < (?2, ?3)"
        " AND NOT EXISTS (SELECT 1 FROM messages later"
        "  WHERE later.thread_pos = coalesce(m.thread_pos, m.pos) AND later.room_pos IS NULL"
        "  AND NOT later.is_copy AND (later.hlc, later.pos) > (m.hlc, m.pos))"
        " ORDER BY hlc DESC, pos DESC LIMIT ?4",
        *(team.id, *edge, limit),
    )
    replies = "SELECT count(*) FROM messages WHERE thread_pos = ? AND NOT is_copy"
    return [
        Thread(load(seats, first), load(seats, last), 1 + db.value(replies, first))
        for first, last in rows
    ]

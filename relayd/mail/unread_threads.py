"""This module says which threads hold a seat's unread mail, and marks it read by the thread."""

from relayd.mail import inbox
from relayd.mail.messages import locate_in, thread_starts
from relayd.mail.tables import UNREAD
from relayd.mail.threads import page_of_thread
from relayd.seats.caller import Actor
from relayd.teams.directory import Team


class UnreadMail:
    """This is the unread mail of a mailbox that cannot leave this node, which is a person's."""

    def __init__(self, team: Team, name: str) -> None:
        self._team, self._db = team, team.node.db
        self._values = (team.id, name, team.node.me, team.node.now_ms())
        self._rows = (
            "FROM deliveries d INDEXED BY deliveries_unread CROSS JOIN messages m USING (pos)"
            f" WHERE d.team = ? AND seat = ? AND d.node = ? AND {UNREAD}"
        )

    def by_thread(self) -> dict[int, int]:
        """How many each thread has, by the position of its first message."""
        query = f"SELECT coalesce(thread_pos, pos), count(*) {self._rows} AND room_pos IS NULL"
        return dict(self._db.rows(f"{query} GROUP BY 1", *self._values))

    def posts(self) -> list[int]:
        """The positions of those in rooms, newest first."""
        query = f"SELECT pos {self._rows} AND room_pos IS NOT NULL ORDER BY d.hlc DESC"
        return self._db.column(query, *self._values)

    def first_in_thread(self, prefix: str) -> str | None:
        start = thread_starts(self._team.node, locate_in(self._team, prefix))[0]
        found: bytes | None = self._db.value(
            f"SELECT (SELECT id FROM events WHERE pos = d.pos) {self._rows}"
            " AND coalesce(thread_pos, pos) = ? ORDER BY d.hlc LIMIT 1",
            *(*self._values, start),
        )
        return found.hex() if found else None

    def last_arrival(self) -> int:
        return int(self._db.value(f"SELECT max(pos) {self._rows}", *self._values) or 0)


def mark_all_read(actor: Actor, through: int) -> int:
    """Mail that arrived after the position `through` stays unread. Return how many were marked."""
    ids = [each.id.hex() for each in inbox.unread(actor.seats, actor.seat) if each.pos <= through]
    inbox.mark_read(actor, ids)
    return len(ids)


def mark_read_up_to(actor: Actor, prefix: str, earlier: int) -> None:
    """Mark a message, and so many before it in its thread."""
    before = page_of_thread(actor.team, prefix, earlier, prefix).ids()
    inbox.mark_read(actor, [*before, locate_in(actor.team, prefix).id.hex()])

"""This module answers `is:unread`.

It changes with every receipt, so the store answers it and the index does not.
"""

from collections.abc import Sequence

from relayd.common.names import fold
from relayd.mail.tables import UNREAD
from relayd.seats.caller import Actor
from relayd.seats.directory import Seats
from relayd.seats.events import PERSON_SUFFIX
from relayd.store.node import Node
from relayd.teams.directory import Team


class UnreadFilter:
    """This filter finds what is unread by the `to:` seats, else the reader, else any recipient."""

    def __init__(
        self, node: Node, teams: Sequence[Team], named: list[str], reader: Actor | None
    ) -> None:
        self._db, self._now_ms = node.db, node.now_ms()
        query = "SELECT team, seat, node, unread FROM mail_counts WHERE team = ?"
        rows = [row for team in teams for row in node.db.rows(query, team.id)]
        names = {fold(address).partition("@")[0] for address in named}
        names |= {s.name for team in teams for n in names for s in Seats(team).ever_called(n)}
        if chosen := [row for row in rows if row[1].removesuffix(PERSON_SUFFIX) in names]:
            rows = chosen
        elif reader:
            feeding = reader.seats.source_nodes(reader.seat)
            own = {(reader.team.id, reader.seat.name, key) for key in feeding}
            rows = [row for row in rows if row[:3] in own]
        self._mailboxes = {row[:3] for row in rows if row[3]}

    def __contains__(self, pos: int) -> bool:
        query = f"SELECT team, seat, node FROM deliveries WHERE pos = ? AND {UNREAD}"
        return not self._mailboxes.isdisjoint(self._db.rows(query, pos, self._now_ms))

    def latest(self, hlc: int) -> int | None:
        """The hybrid time of the newest unread message that is no later than this."""
        query = (
            "SELECT hlc FROM deliveries WHERE team = ? AND seat = ? AND node = ? AND hlc <= ?"
            f" AND {UNREAD} ORDER BY hlc DESC LIMIT 1"
        )
        times = (self._db.column(query, *each, hlc, self._now_ms) for each in self._mailboxes)
        return max((time for found in times for time in found), default=None)

"""Telling a seat that it lost its name to a concurrent claim."""

from collections.abc import Callable, Iterator
from functools import partial

from relayd.mail.notes import tell, was_told
from relayd.node import Node
from relayd.seats.directory import Seats
from relayd.teams.directory import team_by_id


def tell_losers(node: Node) -> Iterator[Callable[[Node], None]]:
    for team, name, claim in node.db.rows(
        "SELECT DISTINCT ours.team, ours.name, ours.claim FROM mailboxes ours"
        " JOIN mailboxes theirs USING (team, name)"
        " JOIN members ON members.team = ours.team AND key = theirs.node AND is_member"
        " WHERE ours.node = ? AND ours.is_open AND theirs.is_open AND theirs.claim < ours.claim"
        " AND name NOT GLOB '*@'",
        node.me,
    ):
        key = f"lost {claim.hex()}"
        if node.me in team_by_id(node, team).members and not was_told(node, key):
            yield partial(_tell, team_id=team, name=name, key=key)


def _tell(node: Node, team_id: bytes, name: str, key: str) -> None:
    seats = Seats(team_by_id(node, team_id))
    seat = seats.get(name, node.me)
    if seat and seat.is_open and not seats.holds_name(seat):
        winner = seats.team.node_name(seats.holders[name].node)
        body = (
            f"The name {name} was claimed here and on {winner} while the two were apart, and "
            f"{winner} holds it. You are now {seats.address(name, node.me)}, and none of your mail "
            "is lost. To be reached by a plain name, run `relayd seat claim NAME`.\n"
        )
        tell(seats.team, seat, f"The name {name} went to {winner}", body, key)

"""This module tells a seat that it lost its name to a concurrent claim."""

from collections.abc import Callable, Iterator
from functools import partial

from relayd.mail.system_mail import send_system_mail, was_sent
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.teams.directory import team_by_id


def report_lost_names(node: Node) -> Iterator[Callable[[Node], None]]:
    for team, name, claim in node.db.rows(
        "SELECT DISTINCT ours.team, ours.name, ours.claim FROM mailboxes ours"
        " JOIN mailboxes theirs USING (team, name)"
        " JOIN members ON members.team = ours.team AND key = theirs.node AND is_member"
        " WHERE ours.node = ? AND ours.is_open AND theirs.is_open AND theirs.claim < ours.claim"
        " AND name NOT GLOB '*@' AND NOT EXISTS"
        " (SELECT 1 FROM seat_names n WHERE n.team = ours.team AND n.name = ours.name)",
        node.me,
    ):
        key = f"lost {claim.hex()}"
        if node.me in team_by_id(node, team).members and not was_sent(node, key):
            yield partial(_report, team_id=team, name=name, key=key)


def _report(node: Node, team_id: bytes, name: str, key: str) -> None:
    seats = Seats(team_by_id(node, team_id))
    seat = seats.get(name, node.me)
    holder = seats.reached_by(name)
    if seat and seat.is_open and holder and holder != seat:
        winner = seats.team.node_name(holder.node)
        body = (
            f"The name {name} was claimed here and on {winner} while the two were apart, and "
            f"{winner} holds it. You are now {seats.address(name, node.me)}, and none of your mail "
            "is lost. To be reached by a plain name, run `relayd seat claim NAME`.\n"
        )
        send_system_mail(seats.team, seat, f"The name {name} went to {winner}", body, key)

"""This module tells the sender of a waiting poke or prompt when it is given up."""

from contextlib import suppress

from relayd.control.audit import AuditEntry
from relayd.mail.system_mail import send_system_mail
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.teams.directory import find_team
from relayd_auth.errors import BadInput, NotFound


def tell_sender(node: Node, entry: AuditEntry) -> None:
    """The text is not quoted, since every member can read mail."""
    with suppress(NotFound, BadInput):  # The team or the sender's seat is gone, or ambiguous.
        team = find_team(node, entry.team)
        here = team.node_name(node.me)
        send_system_mail(
            team,
            Seats(team).find(f"{entry.sender.partition('@')[0]}@{entry.key}"),
            f"Your text for {entry.target} was dropped",
            f"Your prompt or poke was still waiting for {entry.target}@{here}. {entry.reason} "
            f"Send it again, as mail. `relayd audit` on {here} has it under {entry.request}.",
            key=f"dropped-{entry.request}",
        )

"""This module lets a person be written to before they have used relayd themselves."""

from relayd.common.names import fold
from relayd.seats.caller import Caller, is_person, user_name
from relayd.seats.directory import Seat, Seats
from relayd.seats.events import PERSON_SUFFIX
from relayd.seats.manage import person_seat
from relayd.teams.directory import Team
from relayd_auth.errors import NotFound


def open_own_mailbox(team: Team, caller: Caller) -> None:
    """This tells the other nodes the user's name, which they cannot guess if theirs differs."""
    if is_person(team.node, caller):
        person_seat(team, user_name())


def find_recipient(seats: Seats, address: str) -> Seat:
    """As `Seats.find`, but a known user is taken to be at any node that has named no person.

    That node opens the mailbox when the mail arrives. Until then the seat has no claim.
    """
    try:
        return seats.find(address)
    except NotFound:
        user, at, node_name = fold(address.strip()).partition("@")
        if not at:
            raise
        team, name = seats.team, user + PERSON_SUFFIX
        node = team.find_node(node_name)
        if node == team.node.me and user == user_name():
            return person_seat(team, user)
        is_known = user == user_name() or seats.named(name)
        is_other_member = node != team.node.me and node in team.members
        people = seats.open_where("node = ?2 AND name LIKE ?3", node, f"%{PERSON_SUFFIX}")
        if people or not (is_known and is_other_member):
            raise
        return Seat(name, node, b"", True, (), None, name)


def unconfirmed_person_warnings(seats: Seats, recipients: list[Seat]) -> list[str]:
    return [
        f"No person has used {seats.team.node_name(seat.node)} yet, so "
        f"{seats.address(seat.name, seat.node)} is read only if that is its user's name."
        for seat in recipients
        if not seat.claim
    ]


def open_addressed_mailbox(team: Team) -> None:
    """Mail may arrive for this node's user before they have a mailbox."""
    node, user = team.node, user_name()
    query = "SELECT 1 FROM mail_counts WHERE team = ? AND seat = ? AND node = ?"
    if node.me in team.members and node.db.value(query, team.id, user + PERSON_SUFFIX, node.me):
        person_seat(team, user)

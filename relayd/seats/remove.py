"""This module removes a seat of this node, if the caller may."""

from relayd.seats.caller import Caller, binding_of, refuse_agents
from relayd.seats.directory import Seat
from relayd.seats.events import SeatChanged
from relayd.seats.manage import current_seats, local_seat
from relayd.teams.directory import Team
from relayd_auth.errors import Refused


def remove_seat(team: Team, name: str, caller: Caller | None = None) -> Seat:
    """Its mail stays in the history, and is unread again if the seat is added back here."""
    node = team.node
    with node.transaction():
        seat = local_seat(current_seats(node, team), name)
        if seat.is_person:
            raise Refused(f"{name} is a person, not a seat that was added.", "Leave it as it is.")
        held = caller and binding_of(node, caller)
        if caller and not (held and (held.team, held.seat) == (team.id, seat.name)):
            refuse_agents(node, caller, "remove another seat")
        node.record(team.id, SeatChanged(seat.name, is_open=False))
        return seat

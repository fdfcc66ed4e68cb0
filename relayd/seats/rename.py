"""This module gives a seat of this node a new name, if the caller may."""

from relayd.seats.caller import Caller, binding_of, is_helper, refuse_agents
from relayd.seats.directory import Seat, Seats
from relayd.seats.events import PERSON_SUFFIX, SeatRenamed
from relayd.seats.manage import current_seats, parse_seat_name
from relayd.teams.directory import Team
from relayd_auth.errors import Refused


def rename_seat(team: Team, address: str, name: str, caller: Caller) -> Seat:
    """Giving a seat the name that it has does nothing."""
    node, name = team.node, parse_seat_name(name)
    with node.transaction():
        seats = current_seats(node, team)
        seat = _own_seat(seats, address)
        held = binding_of(node, caller)
        is_its_agent = held and not held.ended and (held.team, held.seat) == (team.id, seat.name)
        if not (held and is_its_agent) or is_helper(node, caller, held):
            refuse_agents(node, caller, "rename a seat that it does not hold")
        if name != seat.label:
            _require_unused(seats, seat, name)
            node.record(team.id, SeatRenamed(seat.name, name))
        return seat


def _own_seat(seats: Seats, address: str) -> Seat:
    seat = seats.find_here_first(address)
    if seat.node != seats.team.node.me:
        where = seats.team.node_name(seat.node)
        raise Refused(f"The seat {address} lives on {where}.", f"Run this on {where}.")
    if seat.is_person:
        raise Refused(f"{address} is a person, who goes by their login name.", "Name a seat.")
    return seat


def _require_unused(seats: Seats, seat: Seat, name: str) -> None:
    """A name that leads to another mailbox would bring this one its mail."""
    for other in (*seats.ever_called(name), *seats.named(name + PERSON_SUFFIX)):
        if other != seat and (seats.is_open(other) or other.node == seat.node):
            if seats.current_node(other.name, other.node) == seat.node and other.name == seat.name:
                continue
            whose = seats.address(other.name, other.node)
            state = "" if seats.is_open(other) else ", which was removed but keeps its mail"
            raise Refused(
                f"The name {name} leads to the seat {whose} on "
                f"{seats.team.node_name(other.node)}{state}.",
                "Choose another name.",
            )

"""Who is calling. This is settled here alone, for commands and HTTP alike."""

import os

import msgspec

from relayd.names import make_name
from relayd.node import Node
from relayd.seats.directory import Seat, Seats
from relayd.seats.manage import local_seat, person_seat
from relayd.teams.directory import Team, find_team
from relayd_auth.errors import Refused


class Caller(msgspec.Struct, frozen=True, kw_only=True):
    """What is known of whoever asks, and what they say of themselves."""

    team: str | None = None
    seat: str | None = None
    cwd: str | None = None
    pid: int | None = None
    has_terminal: bool = False


class Actor(msgspec.Struct, frozen=True):
    """A seat of this node that the caller may act as."""

    seats: Seats
    seat: Seat

    @property
    def team(self) -> Team:
        return self.seats.team

    @property
    def node(self) -> Node:
        return self.seats.team.node

    @property
    def address(self) -> str:
        return self.seats.address(self.seat.name, self.seat.node)


def team_of(node: Node, caller: Caller) -> Team:
    return find_team(node, caller.team, caller.cwd)


def identify(node: Node, caller: Caller) -> Actor:
    team = team_of(node, caller)
    if caller.seat:
        seats = Seats(team)
        seat = local_seat(seats, caller.seat)
        if seat.is_person and not (caller.has_terminal and seat.name == f"{user_name()}@"):
            raise Refused(
                f"{caller.seat} is a person, and only that person at a terminal acts as them.",
                "Name a seat instead; `relayd seat add NAME` makes one.",
            )
        return Actor(seats, seat)
    if caller.has_terminal:
        seat = person_seat(team, user_name())
        return Actor(Seats(team), seat)
    raise Refused(
        "relayd cannot tell which seat is calling.",
        "Name one with --as SEAT or RELAYD_SEAT; `relayd seat add NAME` makes one.",
    )


def user_name() -> str:
    import pwd

    try:
        return make_name(pwd.getpwuid(os.getuid()).pw_name, "user")
    except KeyError:  # a container's user may have no entry
        return "user"

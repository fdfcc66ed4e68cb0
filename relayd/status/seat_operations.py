"""Every interface calls these seat operations, which find the team and check who is calling.

They are above `relayd.seats` because most of them answer with a seat's status.
"""

from typing import NamedTuple

from msgspec.structs import replace

from relayd.common.times import parse_duration
from relayd.mail import unused_seats
from relayd.seats import manage, occupancy
from relayd.seats.bindings import Binding
from relayd.seats.caller import Caller, team_of, team_of_own_seat
from relayd.seats.directory import exact_address
from relayd.seats.remove import remove_seat
from relayd.seats.rename import rename_seat
from relayd.seats.requests import NewSeat, Prune, SeatClaim, SeatRename, TagChange
from relayd.status.fleet import status, status_for_key
from relayd.status.model import SeatStatus, TeamStatus
from relayd.status.seats import local_seat_status
from relayd.store.node import Node
from relayd.teams.directory import Team


class SeatInTeam(NamedTuple):
    team: Team
    status: SeatStatus


class NamedPane(NamedTuple):
    """The user names an agent's pane this way when relayd cannot find it."""

    terminal: str
    socket: str | None
    id: str


def list_seats(node: Node, caller: Caller, *, all_seats: bool = False) -> TeamStatus:
    team = team_of(node, caller)
    if caller.granted_seat:
        return status_for_key(team, all_seats=all_seats).teams[0]
    return status(node, team.id.hex(), all_seats=all_seats).teams[0]


def add(node: Node, caller: Caller, request: NewSeat) -> SeatInTeam:
    team = team_of(node, caller)
    manage.add_seat(team, request.name, request.tags, takeover=request.takeover)
    return SeatInTeam(team, local_seat_status(team, request.name))


def retag(node: Node, caller: Caller, name: str, request: TagChange) -> SeatInTeam:
    team = team_of_own_seat(node, caller, name)
    manage.retag(team, name, add=request.add, drop=request.remove)
    return SeatInTeam(team, local_seat_status(team, name))


def rename(node: Node, caller: Caller, name: str, request: SeatRename) -> SeatInTeam:
    team = team_of_own_seat(node, caller, name)
    seat = rename_seat(team, name, request.name, caller)
    return SeatInTeam(team, local_seat_status(team, exact_address(seat.name, seat.node)))


def remove(node: Node, caller: Caller, name: str) -> SeatStatus:
    """Return the seat as it was."""
    team = team_of_own_seat(node, caller, name)
    before = local_seat_status(team, name)
    remove_seat(team, name, caller)
    return before


def prune(node: Node, caller: Caller, request: Prune) -> unused_seats.Pruned:
    age = request.older_than
    for_s = unused_seats.UNUSED_AFTER_S if age is None else parse_duration(age)
    team = team_of(node, caller)
    return unused_seats.prune(team, caller, for_s, force=request.force, dry_run=request.dry_run)


def find_agent(
    node: Node, caller: Caller, parent: int, pid: int | None, pane: NamedPane | None
) -> occupancy.RunningAgent:
    """Find the process `pid`, or else the calling agent. It asks a terminal, which may hang."""
    from relayd.terminals import named_pane  # here, to keep the other seat commands quick

    agent = (
        occupancy.agent_by_pid(node, pid) if pid else occupancy.calling_agent(node, caller, parent)
    )
    return replace(agent, pane=named_pane(node.home, agent.process, *pane)) if pane else agent


def claim(
    node: Node, caller: Caller, request: SeatClaim, agent: occupancy.RunningAgent
) -> SeatInTeam:
    team = team_of(node, replace(caller, team=request.team or caller.team))
    held = occupancy.claim(team, request.name, agent, takeover=request.takeover)
    return SeatInTeam(team, local_seat_status(team, held.seat))


def release(node: Node, caller: Caller, name: str) -> Binding | None:
    return occupancy.release(team_of_own_seat(node, caller, name), name, caller)

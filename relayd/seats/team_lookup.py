"""This module decides which of several teams is meant by the names of seats."""

from collections.abc import Sequence
from contextlib import suppress

from relayd.seats.directory import Seat, Seats
from relayd.seats.manage import EVERYONE, parse_tag
from relayd.store.node import Node
from relayd.teams.directory import Team, all_teams, enclosing_project, find_team, team_names
from relayd_auth.errors import BadInput, NotFound


def teams_with_seat(node: Node, cwd: str | None, name: str) -> list[Team]:
    """The project's team if it has the seat; else those that have it here; else anywhere."""
    having = _with_all(node, all_teams(node), cwd, [name])
    return [team for team in having if _is_here(Seats(team), name)] or having


def team_of_seats(node: Node, cwd: str | None, own: str | None, others: Sequence[str] = ()) -> Team:
    """The one team in which the caller's seat `own` can reach all of these seats and tags."""
    if not (own or others) or len(team_names(node)) < 2:
        return find_team(node, None, cwd)
    teams = teams_with_seat(node, cwd, own) if own else all_teams(node)
    if others and len(teams) > 1:
        teams = _with_all(node, teams, cwd, others)
    if len(teams) > 1:
        raise BadInput(
            f"{_quoted(others or [own or ''])} could be in {len(teams)} teams: {_listed(teams)}.",
            "Name one with --team or RELAYD_TEAM.",
        )
    return teams[0]


def _with_all(
    node: Node, teams: list[Team], cwd: str | None, addresses: Sequence[str]
) -> list[Team]:
    having = [team for team in teams if _has_all(team, addresses)]
    project = enclosing_project(node, cwd) if cwd else None
    # If no team has them, the project's own error can suggest a name.
    if usual := [team for team in having or teams if project and team.id == project[1]]:
        return usual
    if not having:
        raise NotFound(
            f"None of the teams {_listed(teams)} has {_quoted(addresses)}.",
            "`relayd status` shows the seats of each.",
        )
    return having


def _has_all(team: Team, addresses: Sequence[str]) -> bool:
    seats = Seats(team)
    return team.node.me in team.members and all(_has(seats, each) for each in addresses)


def _has(seats: Seats, address: str) -> bool:
    if not address.startswith(("@", "#")):
        return _find(seats, address) is not None
    tag = parse_tag(address)
    return tag == EVERYONE or any(tag in seat.tags for seat in seats.open)


def _find(seats: Seats, address: str) -> Seat | None:
    with suppress(NotFound):
        return seats.find_here_first(address)
    return None


def _is_here(seats: Seats, name: str) -> bool:
    found = _find(seats, name)
    return found is not None and found.node == seats.team.node.me


def _quoted(addresses: Sequence[str]) -> str:
    return " and ".join(map(repr, addresses[:5])) + " and the rest" * (len(addresses) > 5)


def _listed(teams: Sequence[Team]) -> str:
    return ", ".join(team.name for team in teams)

"""The options that many commands share, and the node and caller that they act for."""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from relayd.home import Home
from relayd_cli.resident.client import describe_process

if TYPE_CHECKING:
    from relayd.node import Node
    from relayd.rooms.directory import Room
    from relayd.seats.caller import Actor, Caller
    from relayd.teams.directory import Team


def open_node(name: str | None = None) -> "Node":
    from relayd.node import Node

    node = Node.open(Home.from_environment(), name)
    if context := click.get_current_context(silent=True):
        context.call_on_close(node.close)
    return node


def this_caller(team: str | None = None, seat: str | None = None) -> "Caller":
    from relayd.seats.caller import Caller

    return Caller(team=team, seat=seat, **describe_process())


def open_team(team: str | None) -> "Team":
    from relayd.seats.caller import team_of

    return team_of(open_node(), this_caller(team))


def open_actor(team: str | None, seat: str | None) -> "Actor":
    from relayd.seats.caller import identify

    return identify(open_node(), this_caller(team, seat))


def open_named_room(text: str, team: str | None) -> tuple["Node", "Room"]:
    from relayd.rooms.directory import room_for

    node = open_node()
    return node, room_for(node, this_caller(team), text)


def _completing(names: Callable[["Team"], list[str]]) -> Callable[..., list[str]]:
    def complete(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
        from relayd.teams.directory import all_teams

        if not os.path.exists(Home.from_environment().key):
            return []
        known = {name for team in all_teams(open_node()) for name in names(team)}
        return sorted(name for name in known if name.startswith(incomplete.lower()))

    return complete


def _seat_names(team: "Team") -> list[str]:
    from relayd.seats.directory import Seats

    seats = Seats(team)
    return [seats.address(seat.name, seat.node) for seat in seats.open]


complete_team = _completing(lambda team: [team.name])
complete_node = _completing(lambda team: [team.node_name(key) for key in team.members])
complete_seat = _completing(_seat_names)


class Duration(click.ParamType):  # type: ignore[type-arg]
    name = "seconds"

    def convert(self, value: Any, param: Any, ctx: Any) -> float:
        from relayd.times import parse_duration

        return parse_duration(str(value))


team_option = click.option(
    "--team",
    envvar="RELAYD_TEAM",
    metavar="TEAM",
    shell_complete=complete_team,
    help="The team, if it is not the only one or this project's. [env: RELAYD_TEAM]",
)
as_option = click.option(
    "--as",
    "seat",
    envvar="RELAYD_SEAT",
    metavar="SEAT",
    shell_complete=complete_seat,
    help="The seat to act as. [env: RELAYD_SEAT]",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def limit_option(default: int) -> Callable[..., Any]:
    return click.option(
        "--limit",
        type=click.IntRange(0, 2**62),
        metavar="N",
        default=default,
        help=f"At most N; 0 is all. [default: {default}]",
    )


def timeout_option(default: float | None) -> Callable[..., Any]:
    return click.option(
        "--timeout",
        type=Duration(),
        default=default,
        metavar="S",
        help=f"Give up with exit code 5 after S seconds. [default: {default or 'never'}]",
    )


def carrier_options(command: Callable[..., None]) -> Callable[..., None]:
    at = click.option("--at", metavar="HOST:PORT", help="Where that node's `up --listen` is.")
    via = click.option(
        "--via", metavar="COMMAND", help="A command that runs `relayd tunnel` on that node."
    )
    return at(via(command))

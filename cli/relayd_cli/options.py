"""This module holds the options that many commands share, and the node and caller that they act
for.
"""

import os
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import click

from relayd.common.home import Home
from relayd_cli.ipc.client import describe_process

if TYPE_CHECKING:
    from relayd.rooms.directory import Room
    from relayd.seats.caller import Actor, Caller
    from relayd.store.node import Node
    from relayd.teams.directory import Team


def open_node(name: str | None = None) -> "Node":
    from relayd.rooms.file_refresh import refreshing_room_files
    from relayd.scrubbing.without_daemon import scrub_if_due
    from relayd.store.node import Node
    from relayd_cli.output import print_stderr

    node = Node.open(Home.from_environment(), name)
    if context := click.get_current_context(silent=True):
        context.call_on_close(node.close)
        context.call_on_close(lambda: scrub_if_due(node))
        context.with_resource(refreshing_room_files(node, print_stderr))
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
        from relayd.common.times import parse_duration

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
since_option = click.option(
    "--since",
    metavar="TIME",
    help="Only from then on: 12h, 22:00, yesterday or 2026-09-01, in local time.",
)
attach_option = click.option(
    "--attach",
    type=click.Path(readable=False),
    multiple=True,
    help="Attach a file of up to 1 GiB. Repeat it for up to 100 files.",
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


def request_options(request: type, *leave_out: str) -> Callable[..., Any]:
    """Make a flag or text option of each field of a request that is optional and has help."""
    from msgspec import inspect

    described = inspect.type_info(request)
    assert isinstance(described, inspect.StructType)

    def add_options(command: Callable[..., None]) -> Callable[..., None]:
        for field in reversed(described.fields):
            about = field.type
            if field.required or field.name in leave_out or not isinstance(about, inspect.Metadata):
                continue
            if about.extra and about.extra_json_schema:
                is_flag = isinstance(about.type, inspect.BoolType)
                command = click.option(
                    f"--{field.name.replace('_', '-')}",
                    is_flag=is_flag,
                    default=field.default,
                    metavar=None if is_flag else about.extra["metavar"],
                    help=about.extra_json_schema["description"],
                )(command)
        return command

    return add_options


verbose_option = click.option(
    "--verbose", "-v", is_flag=True, help="Show each agent's route, and the evidence for it."
)
node_option = click.option(
    "--node", metavar="NODE", shell_complete=complete_node, help="By default, this one."
)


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

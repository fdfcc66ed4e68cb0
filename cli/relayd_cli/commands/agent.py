"""These commands say who the caller is, run an agent in a seat, and resume waking."""

import shutil

import click

from relayd.mail.whoami import whoami
from relayd.seats.caller import require_person, team_of_own_seat
from relayd.seats.directory import Seats
from relayd.seats.manage import local_seat
from relayd_auth.errors import NotFound
from relayd_cli import options
from relayd_cli.options import as_option, json_option, open_actor, open_team, team_option
from relayd_cli.output import print_outcome, print_value


@click.command("whoami")
@team_option
@as_option
@json_option
def whoami_command(team: str | None, seat: str | None, as_json: bool) -> None:
    """Say which seat the caller is."""
    identity = whoami(open_actor(team, seat))
    print_value(as_json, identity, str(identity))


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option("--name", required=True, metavar="SEAT", help="Made if it is new.")
@click.option("--takeover", is_flag=True, help="Take it from a running agent or another node.")
@team_option
def run_command(command: tuple[str, ...], name: str, takeover: bool, team: str | None) -> None:
    """Run any agent in a seat. The command replaces the relayd process."""
    from relayd.seats.exec_in_seat import exec_in_seat

    if shutil.which(command[0]) is None:
        raise NotFound(f"There is no program {command[0]!r}.", "Check its name and your PATH.")
    exec_in_seat(open_team(team), name, command, takeover=takeover)


@click.group("wake")
def wake_command() -> None:
    """Manage the budget that stops agents from waking each other without end."""


@wake_command.command("resume")
@click.argument("name", metavar="[SEAT]", required=False, shell_complete=options.complete_seat)
@team_option
@json_option
def resume(name: str | None, team: str | None, as_json: bool) -> None:
    """Renew the wake budget of one seat of this node, or all. Only a person can."""
    from relayd.wake import budget

    chosen = team_of_own_seat(options.open_node(), options.this_caller(team), name)
    require_person(chosen.node, options.this_caller(), "renew a wake budget")
    budget.resume(chosen.node, chosen.id, local_seat(Seats(chosen), name).name if name else None)
    print_outcome(
        as_json, {"resumed": name or chosen.name}, f"Waking is resumed for {name or chosen.name}."
    )

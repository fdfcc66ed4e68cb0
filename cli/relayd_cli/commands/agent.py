import shutil

import click

from relayd.seats.caller import require_person
from relayd.seats.directory import Seats
from relayd.seats.manage import local_seat
from relayd.seats.whoami import whoami
from relayd_auth.errors import NotFound
from relayd_cli import options
from relayd_cli.options import as_option, json_option, open_actor, open_team, team_option
from relayd_cli.output import result


@click.command("whoami")
@team_option
@as_option
@json_option
def whoami_command(team: str | None, seat: str | None, as_json: bool) -> None:
    """Say which seat the caller is."""
    identity = whoami(open_actor(team, seat))
    result(as_json, identity, str(identity))


@click.command("run", context_settings={"allow_interspersed_args": False})
@click.argument("command", nargs=-1, required=True, metavar="-- COMMAND...")
@click.option("--name", required=True, metavar="SEAT", help="Made if it is new.")
@click.option("--takeover", is_flag=True, help="Take it from a running agent or another node.")
@team_option
def run_command(command: tuple[str, ...], name: str, takeover: bool, team: str | None) -> None:
    """Run any agent in a seat. relayd becomes that command, so nothing stays between."""
    from relayd.seats.launching import become

    if shutil.which(command[0]) is None:
        raise NotFound(f"There is no program {command[0]!r}.", "Check its name and your PATH.")
    become(open_team(team), name, command, takeover=takeover)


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

    chosen = open_team(team)
    require_person(chosen.node, options.this_caller(), "renew a wake budget")
    budget.resume(chosen.node, chosen.id, local_seat(Seats(chosen), name).name if name else None)
    result(as_json, {"resumed": name or chosen.name}, f"Waking goes on for {name or chosen.name}.")

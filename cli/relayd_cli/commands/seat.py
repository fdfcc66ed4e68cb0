import click

from relayd.seats import manage
from relayd.status.fleet import status
from relayd.status.seats import local_seat_status
from relayd.teams.directory import Team
from relayd.text import counted
from relayd_cli.options import complete_seat, json_option, open_team, team_option, unused_as_option
from relayd_cli.output import remark, result, say_json
from relayd_cli.views.status import show_seats


@click.group("seat")
def seat_command() -> None:
    """Add, list, tag and remove seats: the team's mailboxes."""


def _describe(team: Team, name: str, as_json: bool) -> None:
    seat = local_seat_status(team, name)
    tags = f", tagged @{' @'.join(seat.tags)}" if seat.tags else ""
    result(as_json, seat, f"{seat.name} is a seat of {team.name} on {seat.node}{tags}.")


@seat_command.command("add")
@click.argument("name")
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="A tag to be reached by.")
@click.option("--takeover", is_flag=True, help="Move it here from another node, with unread mail.")
@team_option
@unused_as_option
@json_option
def add(name: str, tags: tuple[str, ...], takeover: bool, team: str | None, as_json: bool) -> None:
    """Make a mailbox on this node. Safe to repeat."""
    chosen = open_team(team)
    manage.add_seat(chosen, name, tags, takeover=takeover)
    _describe(chosen, name, as_json)


@seat_command.command("list")
@team_option
@unused_as_option
@json_option
def list_(team: str | None, as_json: bool) -> None:
    """List the team's seats, on every node."""
    chosen = open_team(team)
    seats = status(chosen.node, chosen.id.hex()).teams[0].seats
    if as_json:
        say_json(seats)
    elif seats:
        show_seats(seats)
    else:
        remark("No seats yet; `relayd seat add NAME` makes one.")


@seat_command.command("remove")
@click.argument("name", shell_complete=complete_seat)
@team_option
@unused_as_option
@json_option
def remove(name: str, team: str | None, as_json: bool) -> None:
    """Close a mailbox of this node. Its mail stays in the history."""
    chosen = open_team(team)
    before = local_seat_status(chosen, name)
    manage.remove_seat(chosen, name)
    result(as_json, {"removed": before.name}, f"Removed {before.name}.")
    if before.unread:
        remark(f"It had {counted(before.unread, 'unread message')}; add it again to read them.")


@seat_command.command("tag")
@click.argument("name", shell_complete=complete_seat)
@click.argument("tags", nargs=-1, required=True, metavar="TAG...")
@team_option
@unused_as_option
@json_option
def tag(name: str, tags: tuple[str, ...], team: str | None, as_json: bool) -> None:
    """Give a seat of this node tags."""
    chosen = open_team(team)
    manage.retag(chosen, name, add=tags)
    _describe(chosen, name, as_json)


@seat_command.command("untag")
@click.argument("name", shell_complete=complete_seat)
@click.argument("tags", nargs=-1, required=True, metavar="TAG...")
@team_option
@unused_as_option
@json_option
def untag(name: str, tags: tuple[str, ...], team: str | None, as_json: bool) -> None:
    """Take tags from a seat of this node."""
    chosen = open_team(team)
    manage.retag(chosen, name, drop=tags)
    _describe(chosen, name, as_json)

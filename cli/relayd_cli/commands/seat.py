import os

import click
import msgspec

from relayd.seats import manage
from relayd.seats.directory import Seats
from relayd.status.fleet import status
from relayd.status.seats import local_seat_status
from relayd.teams.directory import Team
from relayd.text import counted
from relayd.times import since
from relayd_cli.options import (
    complete_seat,
    json_option,
    limit_option,
    open_team,
    team_option,
    this_caller,
)
from relayd_cli.output import remark, result, say_json, table
from relayd_cli.views.status import show_seats


@click.group("seat")
def seat_command() -> None:
    """Add, claim, list, tag and remove seats: the team's mailboxes."""


def _describe(team: Team, name: str, as_json: bool) -> None:
    seat = local_seat_status(team, name)
    tags = f", tagged @{' @'.join(seat.tags)}" if seat.tags else ""
    result(as_json, seat, f"{seat.name} is a seat of {team.name} on {seat.node}{tags}.")


@seat_command.command("add")
@click.argument("name")
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="A tag to be reached by.")
@click.option("--takeover", is_flag=True, help="Move it here from another node, with unread mail.")
@team_option
@json_option
def add(name: str, tags: tuple[str, ...], takeover: bool, team: str | None, as_json: bool) -> None:
    """Make a mailbox on this node. Safe to repeat."""
    chosen = open_team(team)
    manage.add_seat(chosen, name, tags, takeover=takeover)
    _describe(chosen, name, as_json)


@seat_command.command("claim")
@click.argument("name")
@click.option(
    "--pid", type=click.IntRange(2, 2**31 - 1), metavar="PID", help="Bind that process instead."
)
@click.option("--tmux-socket", "--socket", "socket", metavar="PATH", help="The server of --pane.")
@click.option("--pane", metavar="ID", help="Its pane, if its environment does not name it.")
@click.option("--terminal", default="tmux", metavar="NAME", help="Whose pane. [default: tmux]")
@click.option("--takeover", is_flag=True, help="Take it from a running agent or another node.")
@team_option
@json_option
def claim(
    name: str,
    pid: int | None,
    socket: str | None,
    pane: str | None,
    terminal: str,
    takeover: bool,
    team: str | None,
    as_json: bool,
) -> None:
    """Bind the calling agent to a seat, which is made if it is new."""
    from relayd.seats import claiming
    from relayd.wake.terminals import named_pane

    if socket and not pane:
        raise click.UsageError("--tmux-socket goes with --pane.")
    chosen = open_team(team)
    node = chosen.node
    agent = (
        claiming.agent_by_pid(node, pid)
        if pid
        else claiming.calling_agent(node, this_caller(), os.getppid())
    )
    if pane:
        place = named_pane(
            node.home, agent.process, terminal, socket and os.path.abspath(socket), pane
        )
        agent = msgspec.structs.replace(agent, pane=place)
    held = claiming.claim(chosen, name, agent, takeover=takeover)
    seat = local_seat_status(chosen, held.seat)
    result(
        as_json, seat, f"Process {held.process.pid} is {seat.name} of {chosen.name}: {seat.reason}."
    )


@seat_command.command("release")
@click.argument("name", shell_complete=complete_seat)
@team_option
@json_option
def release(name: str, team: str | None, as_json: bool) -> None:
    """End a seat's binding. The seat, its mail and the agent stay."""
    from relayd.seats import claiming

    held = claiming.release(open_team(team), name, this_caller())
    text = f"Released {name} from process {held.process.pid}." if held else f"{name} is not bound."
    result(as_json, {"released": held is not None}, text)


@seat_command.command("list")
@team_option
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
@json_option
def untag(name: str, tags: tuple[str, ...], team: str | None, as_json: bool) -> None:
    """Take tags from a seat of this node."""
    chosen = open_team(team)
    manage.retag(chosen, name, drop=tags)
    _describe(chosen, name, as_json)


@seat_command.command("history")
@click.argument("name", required=False, shell_complete=complete_seat)
@limit_option(50)
@team_option
@json_option
def history(name: str | None, limit: int, team: str | None, as_json: bool) -> None:
    """Show when agents started in this node's seats, and how they ended."""
    from relayd.seats.history import stays

    chosen = open_team(team)
    found = stays(chosen, manage.local_seat(Seats(chosen), name).name if name else None, limit)
    if as_json:
        say_json(found)
    elif found:
        rows = [
            (
                s.seat,
                s.harness,
                s.pid,
                since(s.started_at),
                s.ended_at and since(s.ended_at),
                s.outcome,
            )
            for s in found
        ]
        table(["seat", "harness", "pid", "started", "ended", "outcome"], rows)
    else:
        remark("No agent has run here yet; `relayd spawn` starts one.")

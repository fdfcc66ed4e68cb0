"""The `seat` commands add, claim, tag, list and remove seats."""

import os
from typing import Any

import click

from relayd.common.text import pluralize
from relayd.common.times import format_since
from relayd.seats.requests import NewSeat, Prune, SeatClaim, SeatRename, TagChange
from relayd.status import seat_operations
from relayd_cli.options import (
    complete_seat,
    json_option,
    limit_option,
    node_option,
    open_node,
    request_options,
    since_option,
    team_option,
    this_caller,
    verbose_option,
)
from relayd_cli.output import print_json, print_outcome, print_stderr, print_table
from relayd_cli.views.seats import show_seats
from relayd_cli.views.status import hidden_seats_note


@click.group("seat")
def seat_command() -> None:
    """Add, claim, list, tag, rename and remove seats: the team's mailboxes."""


def _describe(changed: seat_operations.SeatInTeam, as_json: bool) -> None:
    team, seat = changed
    tags = f", tagged @{' @'.join(seat.tags)}" if seat.tags else ""
    print_outcome(as_json, seat, f"{seat.name} is a seat of {team.name} on {seat.node}{tags}.")


@seat_command.command("add")
@click.argument("name")
@click.option("--tag", "tags", multiple=True, metavar="TAG", help="A tag to be reached by.")
@request_options(NewSeat)
@team_option
@json_option
def add(name: str, tags: tuple[str, ...], takeover: bool, team: str | None, as_json: bool) -> None:
    """Make a mailbox on this node. Safe to repeat."""
    new = NewSeat(name=name, tags=list(tags), takeover=takeover)
    _describe(seat_operations.add(open_node(), this_caller(team), new), as_json)


@seat_command.command("claim")
@click.argument("name")
@click.option(
    "--pid", type=click.IntRange(2, 2**31 - 1), metavar="PID", help="Bind that process instead."
)
@click.option(
    "--tmux-socket", "--socket", "socket", metavar="PATH", help="The tmux server that has --pane."
)
@click.option("--pane", metavar="ID", help="Its pane, if its environment does not name it.")
@click.option(
    "--terminal",
    default="tmux",
    metavar="NAME",
    help="The terminal that has the pane. [default: tmux]",
)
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
    if socket and not pane:
        raise click.UsageError("--tmux-socket goes with --pane.")
    node, caller = open_node(), this_caller(team)
    socket = socket and os.path.abspath(socket)
    named = seat_operations.NamedPane(terminal, socket, pane) if pane else None
    agent = seat_operations.find_agent(node, caller, os.getppid(), pid, named)
    request = SeatClaim(name=name, takeover=takeover)
    chosen, seat = seat_operations.claim(node, caller, request, agent)
    print_outcome(
        as_json,
        seat,
        f"Process {agent.process.pid} is {seat.name} of {chosen.name}: {seat.reason}.",
    )


@seat_command.command("release")
@click.argument("name", shell_complete=complete_seat)
@team_option
@json_option
def release(name: str, team: str | None, as_json: bool) -> None:
    """End a seat's binding. The seat, its mail and the agent stay."""
    held = seat_operations.release(open_node(), this_caller(team), name)
    text = f"Released {name} from process {held.process.pid}." if held else f"{name} is not bound."
    print_outcome(as_json, {"released": held is not None}, text)


@seat_command.command("list")
@click.option("--all", "all_seats", is_flag=True, help="List long-unused seats too.")
@verbose_option
@team_option
@json_option
def list_(all_seats: bool, verbose: bool, team: str | None, as_json: bool) -> None:
    """List the team's seats, on every node."""
    listed = seat_operations.list_seats(open_node(), this_caller(team), all_seats=all_seats)
    if as_json:
        print_json(listed.seats)
    elif listed.seats:
        show_seats(listed.seats, verbose=verbose)
    elif not listed.folded_seats:
        print_stderr("No seats yet; `relayd seat add NAME` makes one.")
    if listed.folded_seats:
        print_stderr(hidden_seats_note(listed.folded_seats))


@seat_command.command("prune")
@request_options(Prune)
@team_option
@json_option
def prune(team: str | None, as_json: bool, **given: Any) -> None:
    """Remove this node's long-unused seats. Their mail stays in the history."""
    request = Prune(**given)
    done = seat_operations.prune(open_node(), this_caller(team), request)
    verb = "Would remove" if request.dry_run else "Removed"
    summary = f"{verb} {pluralize(len(done.removed), 'seat')}."
    print_outcome(as_json, done, "\n".join([*done.removed, summary]))
    if done.kept:
        print_stderr(
            f"Kept {pluralize(len(done.kept), 'seat')} with unread mail; --force removes those."
        )


@seat_command.command("remove")
@click.argument("name", shell_complete=complete_seat)
@team_option
@json_option
def remove(name: str, team: str | None, as_json: bool) -> None:
    """Close a mailbox of this node. Its mail stays in the history."""
    before = seat_operations.remove(open_node(), this_caller(team), name)
    print_outcome(as_json, {"removed": before.name}, f"Removed {before.name}.")
    if before.unread:
        print_stderr(
            f"It had {pluralize(before.unread, 'unread message')}; add it again to read them."
        )


@seat_command.command("rename")
@click.argument("seat", shell_complete=complete_seat)
@click.argument("name")
@team_option
@json_option
def rename(seat: str, name: str, team: str | None, as_json: bool) -> None:
    """Rename a seat of this node. It keeps its mail, tasks, rules and agent."""
    _, renamed = seat_operations.rename(open_node(), this_caller(team), seat, SeatRename(name))
    print_outcome(as_json, renamed, f"{seat} is now {renamed.name}. The old name leads to it.")


@seat_command.command("tag")
@click.argument("name", shell_complete=complete_seat)
@click.argument("tags", nargs=-1, required=True, metavar="TAG...")
@team_option
@json_option
def tag(name: str, tags: tuple[str, ...], team: str | None, as_json: bool) -> None:
    """Give a seat of this node tags."""
    change = TagChange(add=list(tags))
    _describe(seat_operations.retag(open_node(), this_caller(team), name, change), as_json)


@seat_command.command("untag")
@click.argument("name", shell_complete=complete_seat)
@click.argument("tags", nargs=-1, required=True, metavar="TAG...")
@team_option
@json_option
def untag(name: str, tags: tuple[str, ...], team: str | None, as_json: bool) -> None:
    """Take tags from a seat of this node."""
    change = TagChange(remove=list(tags))
    _describe(seat_operations.retag(open_node(), this_caller(team), name, change), as_json)


@seat_command.command("history")
@click.argument("name", required=False, shell_complete=complete_seat)
@limit_option(50)
@since_option
@node_option
@team_option
@json_option
def history(
    name: str | None,
    limit: int,
    since: str | None,
    node: str | None,
    team: str | None,
    as_json: bool,
) -> None:
    """Show when agents started in a seat or on a node, and how they ended."""
    from relayd_cli.listings import node_rows

    found = node_rows("history", node, team, seat=name, limit=limit, since=since)
    if as_json:
        print_json(found)
    elif found:
        rows = [
            (
                s.seat,
                s.harness,
                s.pid,
                format_since(s.started_at),
                s.ended_at and format_since(s.ended_at),
                s.outcome,
            )
            for s in found
        ]
        print_table(["seat", "harness", "pid", "started", "ended", "outcome"], rows)
    elif since:
        print_stderr("No agent has run in that time.")
    else:
        print_stderr("No agent has run yet; `relayd spawn` starts one.")

"""These commands show a team's messages, threads and receipts."""

import click

from relayd.common.text import one_line
from relayd.common.times import local_time
from relayd.mail import across_teams, messages, operations
from relayd.mail.requests import HistoryRequest
from relayd_cli.options import (
    as_option,
    json_option,
    limit_option,
    open_node,
    open_team,
    since_option,
    team_option,
    this_caller,
)
from relayd_cli.output import print_json, print_line, print_stderr, print_table
from relayd_cli.views.mail import (
    format_headline,
    format_message,
    headline,
    show_messages,
    show_retraction,
)


@click.command("watch")
@click.option("--headers", is_flag=True, help="One line for each message.")
@team_option
@json_option
def watch_command(headers: bool, team: str | None, as_json: bool) -> None:
    """Stream the team's messages as they arrive. Marks nothing."""
    watched = open_team(team)
    node = watched.node
    cursor = node.last_pos()
    print_stderr(f"Watching {watched.name}.")
    for message in messages.follow(node, watched.id, cursor, retracted=show_retraction):
        if as_json:
            print_json(message)
        else:
            print_line(headline(message) if headers else format_message(message))


@click.command("history")
@limit_option(20)
@since_option
@click.option("--headers", is_flag=True, help="One line for each message.")
@team_option
@json_option
def history_command(
    limit: int, since: str | None, headers: bool, team: str | None, as_json: bool
) -> None:
    """Show the latest messages, oldest first. Marks nothing.

    Outside a project it spans your teams.
    With --since it shows all from then on, unless --limit is given too.
    """
    context = click.get_current_context()
    if since and context.get_parameter_source("limit") is click.core.ParameterSource.DEFAULT:
        limit = 0
    request = HistoryRequest(limit=limit, since=since)
    node = open_node()
    callers = across_teams.history_readers(node, this_caller(team))
    latest, with_team = across_teams.history(node, callers, request), len(callers) > 1
    if headers and not as_json:
        for message in latest:
            print_line(format_headline(message, with_team=with_team))
    else:
        show_messages(latest, as_json, with_team=with_team)


@click.command("thread")
@click.argument("message", metavar="ID")
@team_option
@as_option
@json_option
def thread_command(message: str, team: str | None, seat: str | None, as_json: bool) -> None:
    """Show the conversation that a message is in. Marks nothing."""
    show_messages(operations.thread(open_node(), this_caller(team, seat), message), as_json)


@click.command("receipts")
@click.argument("message", metavar="ID")
@team_option
@json_option
def receipts_command(message: str, team: str | None, as_json: bool) -> None:
    """Show how far a message has got with each recipient.

    \b
    stored      on the sender's disk
    replicated  on the disk of the recipient's node, with any attached files
    noticed     the recipient's agent took a one-line notice
    read        the body was handed to the recipient
    acked       the recipient archived it
    """
    found = operations.get_receipts(open_node(), this_caller(team), message)
    if as_json:
        print_json(found)
    else:
        states = (f"{r.state}, then {r.stale}" if r.stale else r.state for r in found)
        rows = [
            (r.seat, r.node, state, r.at and local_time(r.at))
            for r, state in zip(found, states, strict=True)
        ]
        print_table(["seat", "node", "state", "at"], rows)
        for where, names in {r.node: r.missing_files for r in found if r.missing_files}.items():
            print_line(one_line(f"Not yet on {where}: {', '.join(names)}"))

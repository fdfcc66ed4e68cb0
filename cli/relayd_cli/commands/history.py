import click

from relayd.mail import messages
from relayd.mail.receipts import receipts
from relayd_cli.options import (
    json_option,
    limit_option,
    open_node,
    open_team,
    team_option,
)
from relayd_cli.output import remark, say, say_json, table
from relayd_cli.views.mail import headline, in_full, show_messages


@click.command("watch")
@click.option("--headers", is_flag=True, help="One line for each message.")
@team_option
@json_option
def watch_command(headers: bool, team: str | None, as_json: bool) -> None:
    """Stream the team's messages as they arrive. Marks nothing."""
    watched = open_team(team)
    node = watched.node
    cursor = node.last_pos()
    remark(f"Watching {watched.name}.")
    for message in messages.follow(node, watched.id, cursor):
        if as_json:
            say_json(message)
        else:
            say(headline(message) if headers else in_full(message))


@click.command("history")
@limit_option(20)
@click.option("--headers", is_flag=True, help="One line for each message.")
@team_option
@json_option
def history_command(limit: int, headers: bool, team: str | None, as_json: bool) -> None:
    """Show the team's latest messages, oldest first. Marks nothing."""
    latest = messages.history(open_team(team), limit)
    if headers and not as_json:
        for message in latest:
            say(headline(message))
    else:
        show_messages(latest, as_json)


@click.command("thread")
@click.argument("message", metavar="ID")
@json_option
def thread_command(message: str, as_json: bool) -> None:
    """Show the conversation that a message is in. Marks nothing."""
    show_messages(messages.thread(open_node(), message), as_json)


@click.command("receipts")
@click.argument("message", metavar="ID")
@json_option
def receipts_command(message: str, as_json: bool) -> None:
    """Show how far a message has got with each recipient.

    \b
    stored      on the sender's disk
    replicated  on the disk of the recipient's node
    noticed     the recipient's agent took a one-line notice
    read        the body was handed to the recipient
    acked       the recipient archived it
    """
    found = receipts(open_node(), message)
    if as_json:
        say_json(found)
    else:
        states = (f"{r.state}, then {r.stale}" if r.stale else r.state for r in found)
        rows = [(r.seat, r.node, state, r.at) for r, state in zip(found, states, strict=True)]
        table(["seat", "node", "state", "at"], rows)

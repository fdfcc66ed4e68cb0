from collections.abc import Iterable, Iterator

import click

from relayd.mail import inbox
from relayd.mail.messages import Message, locate
from relayd.seats.caller import Actor, identify
from relayd.seats.directory import Seat, Seats
from relayd.teams.directory import team_names
from relayd.text import counted
from relayd.waiting import changes
from relayd_auth.errors import BadInput, TimedOut
from relayd_cli import options
from relayd_cli.options import as_option, json_option, open_actor, team_option
from relayd_cli.output import remark, result, say, say_json_array, write
from relayd_cli.views.mail import headline, show_messages


@click.command("inbox")
@options.limit_option(0)
@click.option("--list", "listing", is_flag=True, help="Show headers only, and mark nothing.")
@click.option(
    "--seat",
    "listed",
    metavar="SEAT",
    shell_complete=options.complete_seat,
    help="With --list: any seat's.",
)
@team_option
@as_option
@json_option
def inbox_command(
    limit: int, listing: bool, listed: str | None, team: str | None, seat: str | None, as_json: bool
) -> None:
    """Print unread mail, oldest first, and mark just that read."""
    if listed and not listing:
        raise BadInput("--seat goes with --list.", f"To read its mail, use --as {listed}.")
    if listed:
        seats = Seats(options.open_team(team))
        _list(seats, seats.find(listed), limit, as_json)
        return
    actor = open_actor(team, seat)
    if listing:
        _list(actor.seats, actor.seat, limit, as_json)
        return
    shown: list[str] = []
    show_messages(_noting(inbox.unread_messages(actor, limit), shown), as_json)
    inbox.mark_read(actor, shown)
    if remaining := inbox.counts(actor.seats, actor.seat).unread:
        remark(f"{counted(remaining, 'unread message')} remaining; run `relayd inbox` again.")
    elif not shown and not as_json:
        remark("No unread mail.")


def _noting(messages: Iterable[Message], ids: list[str]) -> Iterator[Message]:
    for message in messages:
        ids.append(message.id)
        yield message


def _list(seats: Seats, seat: Seat, limit: int, as_json: bool) -> None:
    headers = list(inbox.list_unread(seats, seat, limit))
    if as_json:
        say_json_array(headers)
        return
    for heading, noticed in (("Never noticed", False), ("Noticed, not read", True)):
        if lines := [f"  {headline(each)}" for each in headers if each.noticed == noticed]:
            say("\n".join([f"{heading}:", *lines]))
    if not headers:
        remark("No unread mail.")
    elif limit and (more := inbox.counts(seats, seat).unread - len(headers)) > 0:
        remark(f"{more:,} more; --limit 0 lists all.")


def _actor_for(message: str, team: str | None, seat: str | None) -> Actor:
    """An id says which team is meant."""
    node = options.open_node()
    if team is None and len(team_names(node)) > 1:
        team = locate(node, message).team.hex()
    return identify(node, options.this_caller(team, seat))


@click.command("read")
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@click.option("--raw", is_flag=True, help="Print only the bodies, byte for byte.")
@team_option
@as_option
@json_option
def read_command(
    ids: tuple[str, ...], raw: bool, team: str | None, seat: str | None, as_json: bool
) -> None:
    """Print messages, and mark them read if they are for you."""
    actor = _actor_for(ids[0], team, seat)
    messages = inbox.open_messages(actor, ids)
    if raw:
        write("".join(message.body for message in messages).encode())
    else:
        show_messages(messages, as_json)
    inbox.mark_read(actor, [message.id for message in messages])


@click.command("ack")
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@team_option
@as_option
@json_option
def ack_command(ids: tuple[str, ...], team: str | None, seat: str | None, as_json: bool) -> None:
    """Archive messages. The sender sees it, and nobody is woken."""
    acked = inbox.acknowledge(_actor_for(ids[0], team, seat), ids)
    result(as_json, {"acked": acked}, f"Acknowledged {counted(len(acked), 'message')}.")


@click.command("wait")
@options.timeout_option(None)
@team_option
@as_option
@json_option
def wait_command(timeout: float | None, team: str | None, seat: str | None, as_json: bool) -> None:
    """Block until there is unread mail. Marks nothing."""
    node, caller = options.open_node(), options.this_caller(team, seat)
    for _ in changes(node, timeout):
        if mail := inbox.waiting_mail(identify(node, caller)):
            result(as_json, mail, f"{counted(mail.unread, 'unread message')}; run `relayd inbox`.")
            return
    raise TimedOut(f"No mail came in {timeout:g} s.", "Run `relayd wait` again to keep waiting.")

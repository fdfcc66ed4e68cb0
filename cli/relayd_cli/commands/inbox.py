"""These commands list, read, acknowledge and wait for a seat's mail."""

import click

from relayd.common.text import pluralize
from relayd.mail import across_teams, operations
from relayd.mail.inbox import LEFT_UNREAD
from relayd.mail.rendering import stale_warning
from relayd.mail.requests import InboxRequest, MessageIds
from relayd.store.waiting import changes
from relayd_auth.errors import BadInput, TimedOut
from relayd_cli import options
from relayd_cli.options import (
    as_option,
    json_option,
    open_node,
    team_option,
    this_caller,
)
from relayd_cli.output import (
    print_json_array,
    print_line,
    print_outcome,
    print_stderr,
    write_output,
)
from relayd_cli.views.mail import format_headline, show_messages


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
    """Print unread mail, oldest first, and mark just that read. It spans your teams."""
    if listed and not listing:
        raise BadInput("--seat goes with --list.", f"To read its mail, use --as {listed}.")
    node, caller = open_node(), this_caller(team, seat)
    request = InboxRequest(limit=limit)
    callers, left_out = across_teams.mailbox_owners(node, caller, listed)
    for remark in left_out:
        print_stderr(remark)
    with_team = len(callers) > 1
    if listing:
        _show_listing(across_teams.list_inbox(node, callers, request, listed), as_json, with_team)
        return
    fetched = across_teams.fetch_inbox(node, callers, request)
    show_messages(fetched.messages, as_json, with_team=with_team)
    fetched.mark_read()
    readers = [part.reader for part in fetched.parts if part.messages]
    if any(reader.helper for reader in readers):
        print_stderr(LEFT_UNREAD)
    elif remaining := sum(part.count_unread() for part in fetched.parts):
        print_stderr(
            f"{pluralize(remaining, 'unread message')} remaining; run `relayd inbox` again."
        )
    elif not readers and not as_json:
        print_stderr("No unread mail.")


def _show_listing(listing: operations.InboxListing, as_json: bool, with_team: bool) -> None:
    headers, more = listing
    if as_json:
        print_json_array(headers)
        return
    for heading, noticed in (("Never noticed", False), ("Noticed, not read", True)):
        shown = (each for each in headers if each.noticed == noticed)
        if lines := [f"  {format_headline(each, with_team=with_team)}" for each in shown]:
            print_line("\n".join([f"{heading}:", *lines]))
    if not headers:
        print_stderr("No unread mail.")
    elif more:
        print_stderr(f"{more:,} more; --limit 0 lists all.")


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
    fetched = across_teams.read(open_node(), this_caller(team, seat), MessageIds(ids=list(ids)))
    if raw:
        for message in fetched.messages:
            write_output(message.body.encode())
            if message.stale:
                print_stderr(stale_warning(message))
    else:
        show_messages(fetched.messages, as_json)
    fetched.mark_read()


@click.command("ack")
@click.argument("ids", nargs=-1, required=True, metavar="ID...")
@team_option
@as_option
@json_option
def ack_command(ids: tuple[str, ...], team: str | None, seat: str | None, as_json: bool) -> None:
    """Archive messages. The sender sees it, and nobody is woken."""
    acked = operations.acknowledge(open_node(), this_caller(team, seat), MessageIds(ids=list(ids)))
    print_outcome(as_json, {"acked": acked}, f"Acknowledged {pluralize(len(acked), 'message')}.")


@click.command("wait")
@options.timeout_option(None)
@team_option
@as_option
@json_option
def wait_command(timeout: float | None, team: str | None, seat: str | None, as_json: bool) -> None:
    """Block until there is unread mail. Marks nothing."""
    node, caller = open_node(), this_caller(team, seat)
    for _ in changes(node, timeout):
        if mail := across_teams.waiting_mail(node, caller):
            print_outcome(
                as_json, mail, f"{pluralize(mail.unread, 'unread message')}; run `relayd inbox`."
            )
            return
    raise TimedOut(f"No mail came in {timeout:g} s.", "Run `relayd wait` again to keep waiting.")

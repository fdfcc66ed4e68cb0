"""The `attention` command lists all that waits for a person in the fleet."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress

import click
from msgspec.structs import replace

from relayd.attention.model import AttentionItem
from relayd.control.approvals import Approval
from relayd.seats.caller import is_agent
from relayd.status.attention import dismiss, list_attention, nodes_away, without_details
from relayd.store.node import Node
from relayd_auth.errors import RelaydError
from relayd_cli.ipc.remote_call import read_results
from relayd_cli.options import complete_team, json_option, open_node, this_caller
from relayd_cli.output import print_json, print_line, print_outcome, print_stderr
from relayd_cli.views.attention import format_item, out_of_contact, show_attention

_POLL_S = 0.1
_RELIST_S = 5.0  # some problems change no file


@click.group("attention", invoke_without_command=True)
@click.option("--watch", is_flag=True, help="Go on, showing each item as it comes.")
@click.option("--team", metavar="TEAM", shell_complete=complete_team, help="Show only this team.")
@json_option
@click.pass_context
def attention_command(context: click.Context, watch: bool, team: str | None, as_json: bool) -> None:
    """Show all that waits for you, on every machine.

    That is approvals, agents at a prompt, deaths, stalls, paused budgets, problems and your mail.
    """
    if context.invoked_subcommand:
        return
    node = open_node()
    if watch:
        _watch(node, team, as_json)
        return
    items = _items(node, team)
    if as_json:
        print_json(items)
        return
    show_attention(items) if items else print_line("Nothing is waiting for you.")
    if away := nodes_away(node, team):
        print_line(out_of_contact(away))


@attention_command.command("dismiss")
@click.argument("item", metavar="ID")
@json_option
def dismiss_command(item: str, as_json: bool) -> None:
    """Hide one item, on all your machines. This answers nothing, and reads no mail."""
    found = dismiss(open_node(), this_caller(), item)
    print_outcome(as_json, found, f"Dismissed {found.id[:12]}: {found.text}")


def _items(node: Node, team: str | None) -> list[AttentionItem]:
    items, texts = list_attention(node, team), {}
    if is_agent(node, this_caller()):
        return without_details(items)
    if any(item.kind in ("approval", "prompt") for item in items):
        with suppress(RelaydError):  # With the daemon down, there is no text to show.
            held = next(read_results("approvals", {"watch": False}, list[Approval], print_stderr))
            texts = {each.id: each.text for each in held}
    return [replace(item, detail=texts.get(item.id) or item.detail) for item in items]


def _watch(node: Node, team: str | None, as_json: bool) -> None:
    shown: dict[str, AttentionItem] = {}
    print_stderr("Watching for what waits for you.")
    for _ in _changes(node):
        current = {item.id: item for item in _items(node, team)}
        for item in (each for each in current.values() if each.id not in shown):
            print_json(item) if as_json else print_line(format_item(item))
        for item in (each for each in shown.values() if each.id not in current and not as_json):
            print_line(f"{item.id[:12]}  settled: {item.text}")
        shown = current


def _changes(node: Node) -> Iterator[None]:
    """Yield at once, and whenever the log or one of the daemon's reports has changed."""
    home, seen = node.home, None
    while True:
        reports = filter(os.path.exists, (home.seat_report, home.node_report, home.request_report))
        state = (node.last_pos(), time.monotonic() // _RELIST_S, *map(os.path.getmtime, reports))
        if state != seen:
            seen = state
            yield
        time.sleep(_POLL_S)

"""These commands list and answer the requests and prompts that wait for a person."""

import click
import msgspec

from relayd.common.text import escape_invisible
from relayd.common.times import local_time
from relayd.control.actions import Verdict
from relayd.control.approvals import Approval, GivenAnswer, require_may_answer
from relayd.daemon.record import running_daemon
from relayd.status.attention import nodes_away
from relayd_auth.errors import NotFound, Refused
from relayd_cli.daemon_calls import call_daemon, values_from_daemon
from relayd_cli.options import (
    json_option,
    open_node,
    this_caller,
)
from relayd_cli.output import print_json, print_line, print_outcome, print_stderr, print_value
from relayd_cli.views.attention import out_of_contact


def _in_full(held: Approval) -> str:
    text = "".join(f"\n  | {line}" for line in escape_invisible(held.text).split("\n"))
    when = (
        f"until {local_time(held.expires_at)}"
        if held.expires_at
        else f"since {local_time(held.since)}"
    )
    place = " of" if held.kind == "approval" else ", in"  # Only an approval ends with the seat.
    asked = escape_invisible(f"{held.headline}{place} {held.team} on {held.node}")
    cut = "" if held.is_whole else "\n  This is not all of it, so it can only be denied from here."
    return f"{held.id}  {asked}, {when}:{text}{cut}"


def _show(request: str, verdict: Verdict) -> Approval:
    node = open_node()
    require_may_answer(node, this_caller(), approved=verdict != "deny")
    if not running_daemon(node.home):
        raise NotFound(
            f"No request {request!r} is known here, since the daemon is down.",
            "If it waits on another machine, run `relayd up` and try again.",
        )
    held = call_daemon("approval", {"id": request, "verdict": verdict}, Approval)
    print_stderr(_in_full(held))
    return held


def _give(held: Approval, verdict: Verdict, text: str = "") -> None:
    given = GivenAnswer(held.id, verdict, text, held.digest)
    call_daemon("answer", msgspec.to_builtins(given), Approval)


@click.command("approvals")
@click.option("--watch", is_flag=True, help="Go on, showing each as it comes.")
@json_option
def approvals_command(watch: bool, as_json: bool) -> None:
    """Show the requests and prompts that wait for you, here and on the machines that you own."""
    if not watch:
        node = open_node()
        is_up = running_daemon(node.home)
        held = call_daemon("approvals", {"watch": False}, list[Approval]) if is_up else []
        print_value(as_json, held, "\n".join(map(_in_full, held)) or "No request is waiting.")
        if not as_json and (away := nodes_away(node)):
            print_stderr(out_of_contact(away))
        return
    print_stderr("Watching for requests. Answer with `relayd approve ID` or `relayd deny ID`.")
    shown: list[Approval] = []
    for held in values_from_daemon("approvals", {"watch": True}, list[Approval]):
        for new in (each for each in held if each not in shown):
            print_json(new) if as_json else print_line(_in_full(new))
        shown = held


@click.command("approve")
@click.argument("request", metavar="ID")
@click.option("--yes", is_flag=True, help="Do not ask.")
@json_option
def approve_command(request: str, yes: bool, as_json: bool) -> None:
    """Allow one waiting request or permission prompt, once. Only a person can."""
    held = _show(request, "allow")
    if not yes and not click.confirm("Approve?", err=True):
        raise Refused(
            "It was not approved, and still waits.", f"`relayd deny {held.id}` refuses it."
        )
    _give(held, "allow")
    print_outcome(as_json, held, f"Approved {held.id}.")


@click.command("deny")
@click.argument("request", metavar="ID")
@click.option("--reason", default="", metavar="TEXT", help="Tell whoever asked why.")
@json_option
def deny_command(request: str, reason: str, as_json: bool) -> None:
    """Refuse one waiting request or prompt."""
    held = _show(request, "deny")
    _give(held, "deny", reason)
    print_outcome(as_json, held, f"Denied {held.id}.")


@click.command("answer")
@click.argument("request", metavar="ID")
@click.argument("text")
@json_option
def answer_command(request: str, text: str, as_json: bool) -> None:
    """Answer an agent's question. Only a person can.

    If it asks several at once, give one line for each.
    """
    held = _show(request, "answer")
    _give(held, "answer", text)
    print_outcome(as_json, held, f"Answered {held.id}.")

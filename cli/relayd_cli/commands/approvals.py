import click

from relayd.control.approvals import Approval, pick_approval
from relayd.daemon.record import running_daemon
from relayd.seats.caller import require_person
from relayd.text import visible
from relayd_auth.errors import Refused
from relayd_cli.options import (
    json_option,
    open_node,
    this_caller,
)
from relayd_cli.output import remark, result, say, say_json
from relayd_cli.resident.remote_call import call_daemon, values_from_daemon


def _in_full(held: Approval) -> str:
    text = "".join(f"\n  | {line}" for line in visible(held.text).split("\n"))
    asked = f"{held.sender} asks to {held.op} {held.target} of {held.team}"
    return f"{held.id}  {asked}, until {held.expires_at[:19]}Z:{text}"


def _waiting() -> list[Approval]:
    is_up = running_daemon(open_node().home)
    return call_daemon("approvals", {"watch": False}, list[Approval]) if is_up else []


@click.command("approvals")
@click.option("--watch", is_flag=True, help="Go on, showing each as it comes.")
@json_option
def approvals_command(watch: bool, as_json: bool) -> None:
    """Show the requests that wait for a person on this machine."""
    if not watch:
        held = _waiting()
        result(as_json, held, "\n".join(map(_in_full, held)) or "No request is waiting.")
        return
    remark("Watching for requests. Answer with `relayd approve ID` or `relayd deny ID`.")
    shown: list[Approval] = []
    for held in values_from_daemon("approvals", {"watch": True}, list[Approval]):
        for new in (each for each in held if each not in shown):
            say_json(new) if as_json else say(_in_full(new))
        shown = held


@click.command("approve")
@click.argument("request", metavar="ID")
@click.option("--yes", is_flag=True, help="Do not ask.")
@json_option
def approve_command(request: str, yes: bool, as_json: bool) -> None:
    """Let one waiting request run. Only a person can."""
    require_person(open_node(), this_caller(), "approve a request")
    held = pick_approval(_waiting(), request)
    remark(_in_full(held))
    if not yes and not click.confirm("Approve?", err=True):
        raise Refused(
            "It was not approved, and still waits.", f"`relayd deny {held.id}` refuses it."
        )
    call_daemon("answer", {"id": held.id, "approved": True}, Approval)
    result(as_json, held, f"Approved {held.id}.")


@click.command("deny")
@click.argument("request", metavar="ID")
@json_option
def deny_command(request: str, as_json: bool) -> None:
    """Refuse one waiting request."""
    held = call_daemon(
        "answer", {"id": pick_approval(_waiting(), request).id, "approved": False}, Approval
    )
    remark(_in_full(held))
    result(as_json, held, f"Denied {held.id}.")

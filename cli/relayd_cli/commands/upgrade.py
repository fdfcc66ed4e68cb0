"""The `peer upgrade` command brings other machines to this build, where `upgrade-step` answers."""

import sys
import textwrap
from typing import TYPE_CHECKING

import click
import msgspec

from relayd_cli.options import complete_node, json_option, open_node, this_caller
from relayd_cli.output import print_json, print_line, print_stderr, write_output

if TYPE_CHECKING:
    from relayd.upgrades.operations import UpgradeOutcome


@click.command("upgrade")
@click.argument("name", metavar="[NODE]", required=False, shell_complete=complete_node)
@json_option
def peer_upgrade(name: str | None, as_json: bool) -> int:
    """Bring one node, or all, to this build, over your own SSH.

    Each is backed up first, and its agents keep running. If the new daemon does not start, that
    node goes back to what it ran. Safe to repeat. Exits with 1 if a node was left behind.
    """
    from relayd.upgrades.operations import upgrade_nodes

    outcomes = []
    for outcome in upgrade_nodes(open_node(), this_caller(), name, print_stderr):
        outcomes.append(outcome)
        if not as_json:
            print_line(_describe(outcome))
    if as_json:
        print_json(outcomes)
    elif not outcomes:
        print_stderr("There is no other node; `relayd peer add HOST` adds a machine.")
    return int(any(outcome.error for outcome in outcomes))


def _describe(outcome: "UpgradeOutcome") -> str:
    before = "another build" if outcome.previous == outcome.version else outcome.previous
    heading = {
        "upgraded": f"went from {before} to this build of {outcome.version}",
        "current": "already runs this build",
        "skipped": "was skipped",
        "rolled_back": "was not upgraded, and went back",
        "failed": "was not upgraded",
    }[outcome.state]
    if outcome.state in ("upgraded", "current") and not outcome.error:
        heading += ", and the link is up"
    backup = outcome.backup and f"Its backup there is {outcome.backup}"
    details = filter(None, (outcome.error, outcome.next_step, *outcome.notes, backup))
    return "\n".join([f"{outcome.node} {heading}.", *(textwrap.indent(x, "  ") for x in details)])


@click.command("upgrade-step", hidden=True)
def upgrade_step_command() -> None:
    """Answer one request of another machine's `peer upgrade`."""
    from relayd.links.ssh_session import REPLY_MARKER
    from relayd.upgrades.steps import StepRequest, run_step
    from relayd_auth.errors import BadInput

    try:
        request = msgspec.json.decode(sys.stdin.buffer.read(), type=StepRequest)
    except ValueError as error:
        raise BadInput(
            f"The request cannot be read: {error}.", "`relayd peer upgrade` runs this command."
        ) from None
    reply = run_step(request, this_caller())
    write_output(b"\n" + REPLY_MARKER.encode() + msgspec.json.encode(reply) + b"\n")

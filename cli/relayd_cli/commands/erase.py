"""The `erase` command destroys a text and its files on every node."""

import os

import click

from relayd.common.names import short_id
from relayd.scrubbing import operations
from relayd.scrubbing.report import report_lines
from relayd_auth.errors import BadInput, Refused
from relayd_cli.options import as_option, json_option, open_node, team_option, this_caller
from relayd_cli.output import print_outcome


@click.command("erase")
@click.argument("which", metavar="ID")
@click.option("--yes", is_flag=True, help="Do not ask.")
@team_option
@as_option
@json_option
def erase_command(which: str, yes: bool, team: str | None, seat: str | None, as_json: bool) -> None:
    """Destroy the text and files of a message, post, task note or handover, on every node.

    Run it again to see which nodes have confirmed.
    """
    node, caller = open_node(), this_caller(team, seat)
    found = operations.find_erasable(node, caller, which)
    if not (yes or found.is_erased):
        if not os.isatty(0):
            raise BadInput("Nothing was erased, since that cannot be undone.", "Add --yes.")
        what = f"the {found.kind} {short_id(found.id)} of {found.author}"
        if not click.confirm(f"Erase {what} on every node? It cannot be undone.", err=True):
            raise Refused("Nothing was erased.", "`relayd retract` only withdraws a message.")
    report = operations.erase(node, caller, found.id.hex())
    print_outcome(as_json, report, "\n".join(report_lines(report)))

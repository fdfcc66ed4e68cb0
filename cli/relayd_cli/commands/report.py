"""The `report` command tells what has happened in the fleet."""

import shutil

import click

from relayd.status.attention import nodes_away
from relayd.status.report import DEFAULT_SINCE, ReportRequest, report
from relayd.status.report_text import format_report
from relayd_cli.options import (
    as_option,
    json_option,
    open_node,
    since_option,
    team_option,
    this_caller,
)
from relayd_cli.output import print_json, print_line, print_stderr
from relayd_cli.views.attention import out_of_contact


@click.command("report")
@since_option
@click.option(
    "--limit",
    type=click.IntRange(0, 2**62),
    metavar="N",
    help="N items in each section; 0 is all. [default: one screen, or 50 with --json]",
)
@team_option
@as_option
@json_option
def report_command(
    since: str | None, limit: int | None, team: str | None, seat: str | None, as_json: bool
) -> None:
    """Show what happened in the fleet, by default in the last 12 hours.

    It lists tasks finished and left, agents started and ended, what waited and for how long, and
    who wrote to you. Marks nothing.
    """
    request = ReportRequest(since=DEFAULT_SINCE if since is None else since, team=team)
    if limit is not None:
        request.limit = limit
    node = open_node()
    found = report(node, this_caller(team, seat), request)
    if as_json:
        print_json(found)
    elif limit is None:
        print_line(format_report(found, shutil.get_terminal_size().columns))
    else:
        print_line(format_report(found, width=0, most=0))
    if not as_json and (away := nodes_away(node, team)):
        print_stderr(out_of_contact(away))

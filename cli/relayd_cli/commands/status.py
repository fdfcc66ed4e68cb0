"""The `status` command shows the state of the nodes, links and seats."""

import click

from relayd.status.fleet import only_problems, status
from relayd_cli.options import complete_team, json_option, open_node, verbose_option
from relayd_cli.output import print_json, print_line
from relayd_cli.views.status import show_problems, show_status, show_waiting


@click.command("status")
@click.option("--problems", is_flag=True, help="Show only what is wrong or waits for you.")
@click.option("--check", is_flag=True, help="Exit with 1 if something is wrong.")
@click.option("--all", "all_seats", is_flag=True, help="Show long-unused seats too.")
@click.option("--team", metavar="TEAM", shell_complete=complete_team, help="Show only this team.")
@verbose_option
@json_option
def status_command(
    problems: bool, check: bool, all_seats: bool, verbose: bool, team: str | None, as_json: bool
) -> int:
    """Show the fleet: nodes, links, lag and seats.

    A seat on another machine, a seat with no agent and a machine that is away are never wrong.
    """
    fleet = status(open_node(), team, all_seats=all_seats)
    if as_json:
        print_json(only_problems(fleet) if problems else fleet)
    elif not problems:
        show_status(fleet, verbose=verbose)
    elif fleet.problems or fleet.attention:
        show_waiting(fleet)
        show_problems(fleet.problems)
    else:
        print_line("Nothing is wrong.")
    return int(check and bool(fleet.problems))

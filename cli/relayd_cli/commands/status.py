import click

from relayd.status.fleet import only_problems, status
from relayd_cli.options import complete_team, json_option, open_node
from relayd_cli.output import say, say_json
from relayd_cli.views.status import show_problems, show_status


@click.command("status")
@click.option("--problems", is_flag=True, help="Show only what is wrong.")
@click.option("--check", is_flag=True, help="Exit with 1 if something is wrong.")
@click.option("--team", metavar="TEAM", shell_complete=complete_team, help="Show only this team.")
@json_option
def status_command(problems: bool, check: bool, team: str | None, as_json: bool) -> int:
    """Show the fleet: nodes, links, lag and seats.

    A seat on another machine, a seat with no agent and a machine that is away are never wrong.
    """
    fleet = status(open_node(), team)
    if as_json:
        say_json(only_problems(fleet) if problems else fleet)
    elif not problems:
        show_status(fleet)
    elif fleet.problems:
        show_problems(fleet.problems)
    else:
        say("Nothing is wrong.")
    return int(check and bool(fleet.problems))

"""The `project` commands list, add and remove the folders that belong to teams."""

import click

from relayd.teams import project_list
from relayd.teams.directory import Team
from relayd_cli.options import json_option, open_node, open_team, team_option
from relayd_cli.output import print_json, print_outcome, print_stderr, print_table


@click.group("project")
def project_command() -> None:
    """List, add and remove the folders that belong to teams."""


def assign(team: Team, folder: str) -> tuple[project_list.ProjectFolder, str]:
    """Return the project, and a sentence that says what changed."""
    project, before = project_list.assign_project(team, folder)
    if before == team.name:
        return project, f"{project.path} is a project of {team.name} already."
    moved = f", and no longer of {before}" if before else ""
    return project, f"{project.path} is now a project of {team.name}{moved}."


@project_command.command("list")
@click.option("--team", metavar="TEAM", help="Only this team's.")
@json_option
def list_(team: str | None, as_json: bool) -> None:
    """List this node's projects."""
    found = project_list.list_projects(open_node(), team)
    if as_json:
        print_json(found)
    elif found:
        rows = [(each.path + " (missing)" * (not each.exists), each.team) for each in found]
        print_table(["project", "team"], rows)
    else:
        print_stderr("There is none; `relayd project add DIR` names one.")


@project_command.command("add")
@click.argument("folder", metavar="DIR", type=click.Path())
@team_option
@json_option
def add(folder: str, team: str | None, as_json: bool) -> None:
    """Make commands and agents under DIR use this team. Safe to repeat."""
    print_outcome(as_json, *assign(open_team(team), folder))


@project_command.command("remove")
@click.argument("folder", metavar="DIR", type=click.Path(readable=False))
@json_option
def remove(folder: str, as_json: bool) -> None:
    """Forget a project. Its files stay, and running agents keep their seats."""
    gone = project_list.remove_project(open_node(), folder)
    print_outcome(as_json, gone, f"{gone.path} is no longer a project of {gone.team}.")

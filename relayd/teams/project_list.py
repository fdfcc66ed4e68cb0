"""This module lists this node's projects, and adds and removes one."""

import os

import msgspec

from relayd.store.node import Node
from relayd.system.paths import same_path
from relayd.teams.directory import Team, add_project, projects, select_teams, team_by_id
from relayd_auth.errors import NotFound


class ProjectFolder(msgspec.Struct):
    """A project is a folder whose commands and agents belong to one team."""

    path: str
    team: str
    exists: bool


def _describe(node: Node, root: str, team: bytes) -> ProjectFolder:
    shown = os.fsencode(root).decode(errors="replace")
    return ProjectFolder(shown, team_by_id(node, team).name, os.path.isdir(root))


def list_projects(node: Node, team: str | None) -> list[ProjectFolder]:
    wanted = {each.id for each in select_teams(node, team)}
    return [_describe(node, *each) for each in projects(node).items() if each[1] in wanted]


def _lookup(node: Node, folder: str) -> tuple[str, bytes] | None:
    """A folder that has since become a link is still found by the path that is listed."""
    known = projects(node).items()
    paths = (os.path.abspath(folder), os.path.realpath(folder))
    return next((each for path in paths for each in known if same_path(each[0], path)), None)


def assign_project(team: Team, folder: str) -> tuple[ProjectFolder, str | None]:
    """Return the project, and the team that it belonged to before."""
    node, real = team.node, os.path.realpath(folder)
    with node.transaction():
        before = _lookup(node, real)
        add_project(node, team.id, folder)
        return _describe(node, real, team.id), team_by_id(node, before[1]).name if before else None


def remove_project(node: Node, folder: str) -> ProjectFolder:
    """The folder itself, which need not exist any more, is not touched."""
    with node.transaction():
        if (found := _lookup(node, folder)) is None:
            raise NotFound(f"{folder} is not a project.", "`relayd project list` shows them.")
        node.db.run("DELETE FROM projects WHERE root = ?", os.fsencode(found[0]))
        return _describe(node, *found)

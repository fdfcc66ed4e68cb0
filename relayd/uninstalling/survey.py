"""This module finds what a person should know before relayd is taken off a machine."""

import os

import msgspec

from relayd.seats import bindings
from relayd.store.node import Node
from relayd.system.paths import is_inside
from relayd.tasks.git import git
from relayd.tasks.worktrees import Worktree, list_worktrees
from relayd.teams.directory import all_teams, projects, team_by_id
from relayd_sync.transport.dials import all_dials


class RemainingAgent(msgspec.Struct):
    seat: str
    team: str
    pid: int


class HomeSurvey(msgspec.Struct):
    """A survey lists what is still in use in a home, or known to other machines."""

    agents: list[RemainingAgent] = []
    unsaved_worktrees: list[Worktree] = []
    projects_inside: list[str] = []  # those that would be deleted with the home
    shared_teams: list[str] = []
    hosts_with_key: list[str] = []  # those that this node logs in to with its dedicated key


def survey(node: Node) -> HomeSurvey:
    home, key_file = os.path.realpath(node.home.path), node.home / "ssh_key"
    return HomeSurvey(
        [
            RemainingAgent(
                bindings.seat_label(node, held), team_by_id(node, held.team).name, held.process.pid
            )
            for held in bindings.running(node)
        ],
        [each for each in list_worktrees(node) if _mark_if_unsaved(each, home)],
        [root for root in projects(node) if is_inside(root, home) and os.path.exists(root)],
        [team.name for team in all_teams(node) if team.members.keys() > {node.me}],
        [
            dial.destination
            for dial in all_dials(node)
            if dial.destination and any(key_file in word for word in dial.via)
        ],
    )


def _mark_if_unsaved(worktree: Worktree, home: str) -> bool:
    if not worktree.keeps:
        repository = git(worktree.path, "rev-parse", "--path-format=absolute", "--git-common-dir")
        if is_inside(os.path.realpath(repository), home):
            worktree.keeps = "its repository is in the home too"
    return worktree.keeps is not None

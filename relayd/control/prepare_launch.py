"""This module proposes where to launch an agent, and makes its team and project folder."""

import os
from itertools import count
from typing import NamedTuple

from relayd.access.membership import create_team
from relayd.common.names import fold, make_name, parse_name
from relayd.common.text import join_words
from relayd.control.definitions import DefinitionSummary
from relayd.harness_api.registry import harnesses
from relayd.seats import bindings
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.teams.directory import add_project, enclosing_project, projects, team_by_id
from relayd_auth.errors import BadInput, NotFound, Refused


class LaunchChoice(NamedTuple):
    """This is what a person chose to launch, and where."""

    folder: str
    team: str
    agent: str
    seat: str
    worktree: bool = False
    prompt: str | None = None
    model: str | None = None
    resume: bool = False


class LaunchDefaults(NamedTuple):
    """These are the values that a launch form starts with."""

    folder: str
    team: str
    agents: list[DefinitionSummary]
    taken: frozenset[str]

    def seat_for(self, agent: str) -> str:
        names = (agent if number == 1 else f"{agent}-{number}" for number in count(1))
        return next(name for name in names if name not in self.taken)


def launch_defaults(
    node: Node, team_id: bytes | None, cwd: str, defined: list[DefinitionSummary]
) -> LaunchDefaults:
    agents = [each for each in defined if each.installed]
    if not agents:
        titles = [harness.title for harness in harnesses().values() if harness.argv]
        raise NotFound(
            "No agent is installed.",
            f"Install {join_words(titles, 'or')}, or define one under [agent.NAME] in "
            f"{node.home.config}.",
        )
    own = [root for root, owner in projects(node).items() if owner == team_id]
    around = enclosing_project(node, cwd)
    if around and around[0] in own:
        folder = around[0]
    elif around or os.path.realpath(cwd) in ("/", os.path.realpath(os.path.expanduser("~"))):
        folder = own[0] if own else "~/project"  # in a home, every agent would take a seat
    else:
        folder = cwd
    if team_id is None:
        return LaunchDefaults(
            folder, make_name(os.path.basename(folder), "team"), agents, frozenset()
        )
    team = team_by_id(node, team_id)
    taken = frozenset(
        each
        for name, seat in Seats(team).holders.items()
        if seat.node != node.me or bindings.holder(node, team_id, name)
        for each in (name, seat.label)
    )
    return LaunchDefaults(folder, team.name, agents, taken)


def prepare_project(node: Node, choice: LaunchChoice, cwd: str) -> tuple[bytes, str]:
    """Make the team and the folder if they are new. Return the team's id and the project's root."""
    parse_name(choice.seat, "seat")
    if not choice.folder.strip():
        raise BadInput("The folder is empty.", "Name the project's folder, or a new one.")
    root = os.path.realpath(os.path.join(cwd, os.path.expanduser(choice.folder.strip())))
    with node.transaction():
        team, _ = create_team(node, fold(choice.team))
        if (owner := projects(node).get(root, team.id)) != team.id:
            raise Refused(
                f"That folder is a project of the team {team_by_id(node, owner).name}.",
                "Name that team, or another folder.",
            )
        try:
            os.makedirs(root, exist_ok=True)
        except OSError as error:
            raise BadInput(f"{root} cannot be made: {error.strerror}.", "Name another.") from None
        add_project(node, team.id, root)
    return team.id, root

"""What comes before a launch: the offer of `setup`, and a project folder in a team."""

import os
from itertools import count
from typing import NamedTuple

from relayd.control.definitions import Listed, listed
from relayd.names import fold, make_name, parse_name
from relayd.node import Node
from relayd.seats import bindings
from relayd.seats.directory import Seats
from relayd.teams.directory import add_project, project_around, projects, team_by_id
from relayd.teams.membership import create_team
from relayd_auth.errors import BadInput, NotFound, Refused
from relayd_cli.setup.harnesses import present
from relayd_cli.setup.ledger import read_ledger
from relayd_cli.setup.planning import Plan, plan_setup

_DECLINED = "setup_declined"


class Choice(NamedTuple):
    folder: str
    team: str
    agent: str
    seat: str
    worktree: bool = False


class Offer(NamedTuple):
    folder: str
    team: str
    agents: list[Listed]
    taken: frozenset[str]

    def seat_for(self, agent: str) -> str:
        names = (agent if number == 1 else f"{agent}-{number}" for number in count(1))
        return next(name for name in names if name not in self.taken)


def setup_to_offer(node: Node) -> Plan | None:
    if node.setting(_DECLINED, bool, False) or read_ledger(node.home).files:
        return None
    plan = plan_setup(node.home, present())
    return plan if plan.changes else None


def decline_setup(node: Node) -> None:
    node.set_setting(_DECLINED, True)


def offer(node: Node, team_id: bytes | None, cwd: str) -> Offer:
    agents = [each for each in listed(node.home) if each.installed]
    if not agents:
        raise NotFound(
            "No agent is installed.",
            "Install Claude Code, Codex or OpenCode, or define one under [agent.NAME] in "
            f"{node.home.config}.",
        )
    own = [root for root, owner in projects(node).items() if owner == team_id]
    around = project_around(node, cwd)
    if around and around[0] in own:
        folder = around[0]
    elif around or os.path.realpath(cwd) in ("/", os.path.realpath(os.path.expanduser("~"))):
        folder = own[0] if own else "~/project"  # in a home, every agent would take a seat
    else:
        folder = cwd
    if team_id is None:
        return Offer(folder, make_name(os.path.basename(folder), "team"), agents, frozenset())
    team = team_by_id(node, team_id)
    taken = frozenset(
        name
        for name, seat in Seats(team).holders.items()
        if seat.node != node.me or bindings.holder(node, team_id, name)
    )
    return Offer(folder, team.name, agents, taken)


def adopt(node: Node, choice: Choice, cwd: str) -> tuple[bytes, str]:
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

"""Starting a command in a seat, by becoming it."""

import os
import signal
from collections.abc import Sequence
from typing import Any, NoReturn

import msgspec

from relayd.environment import CONVERSATION_VARIABLES
from relayd.seats.claiming import agent_by_pid, claim
from relayd.seats.harnesses import harness_by_program
from relayd.seats.processes import Ancestor
from relayd.teams.directory import Team


def become(
    team: Team, name: str, command: Sequence[str], *, takeover: bool = False, **more: Any
) -> NoReturn:
    """exec keeps the pid and the start time, so the command is bound from its first step."""
    node = team.node
    agent = agent_by_pid(node, os.getpid())
    harness = harness_by_program(node.home).get(Ancestor(agent.process, list(command)).program)
    held = claim(
        team, name, msgspec.structs.replace(agent, harness=harness), takeover=takeover, **more
    )
    environment = {k: v for k, v in os.environ.items() if k not in CONVERSATION_VARIABLES.values()}
    environment |= {
        "RELAYD_SEAT": held.seat,
        "RELAYD_TEAM": team.name,
        "RELAYD_HOME": node.home.path,
    }
    node.close()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvpe(command[0], list(command), environment)

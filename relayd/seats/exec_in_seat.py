"""This module starts a command in a seat, by replacing this process with it."""

import os
import signal
from collections.abc import Sequence
from typing import Any, NoReturn

import msgspec

from relayd.harness_api.environment import AGENT_VARIABLE, agent_mark, conversation_variables
from relayd.seats.namespaces import hold_namespace_lock
from relayd.seats.occupancy import agent_by_pid, claim
from relayd.seats.recognition import harness_by_program, harness_of
from relayd.system.process_tree import ProcessInfo
from relayd.teams.directory import Team


def exec_in_seat(
    team: Team,
    name: str,
    command: Sequence[str],
    *,
    takeover: bool = False,
    conversation: str | None = None,
    **more: Any,
) -> NoReturn:
    """exec keeps the pid and the start time, so the command is bound from its first step."""
    node = team.node
    agent = agent_by_pid(node, os.getpid())
    harness = harness_of(ProcessInfo(agent.process, list(command)), harness_by_program(node.home))
    held = claim(
        team,
        name,
        msgspec.structs.replace(agent, harness=harness, conversation=conversation),
        takeover=takeover,
        **more,
    )
    inherited = conversation_variables().values()
    environment = {k: v for k, v in os.environ.items() if k not in inherited}
    environment |= {
        "RELAYD_SEAT": held.seat,
        "RELAYD_TEAM": team.name,
        "RELAYD_HOME": node.home.path,
        AGENT_VARIABLE: agent_mark(held.process),
    }
    hold_namespace_lock(node.home)
    node.close()
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvpe(command[0], list(command), environment)

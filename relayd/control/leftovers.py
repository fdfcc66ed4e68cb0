"""This module finds what an agent started and no longer has under it, as with nohup or setsid."""

import os
from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

from relayd.common.text import one_line
from relayd.harness_api.environment import AGENT_VARIABLE, agent_mark
from relayd.harness_api.processes import hosted_harness, own_ancestors
from relayd.harness_api.registry import find_harness
from relayd.seats.bindings import Binding
from relayd.system.process_tree import ProcessInfo, environment_of, process_at
from relayd.terminals.ttys import controlling_tty

_MAX_NAMED = 10


class Leftovers(NamedTuple):
    own: list[ProcessInfo]  # proved to be the agent's, and of use to nobody else
    doubtful: list[ProcessInfo]  # these are only ever named


def find_leftovers(binding: Binding, seated: Sequence[Binding]) -> Leftovers:
    """Call this while the agent lives. Other agents, shared hosts and the daemon are left out."""
    import psutil

    agent, harness = binding.process, find_harness(binding.harness)
    variable = (harness and harness.conversation_variable) or ""
    is_hosted = bool(harness and harness.shared_host)
    tty, its_pane = controlling_tty(agent.pid).tty, _pane_in(environment_of(agent))
    others = {each.process.pid for each in seated if each.process != agent} | {os.getpid()}
    found = Leftovers([], [])
    for pid in psutil.pids():
        process = process_at(pid)
        if not process or process.started < agent.started or process.liveness() != "alive":
            continue
        environment = environment_of(process)
        conversation = environment.get(variable)
        in_conversation = bool(conversation) and conversation == binding.conversation
        is_marked = environment.get(AGENT_VARIABLE) == agent_mark(agent)
        is_proved = in_conversation or is_marked or _is_led_by(pid, agent.pid)
        if not (is_proved or (its_pane and _pane_in(environment) == its_pane)):
            continue
        chain = own_ancestors(pid)
        pids = {each.process.pid for each in chain}
        if not chain or pids & {agent.pid, *others}:
            continue
        if hosted_harness(chain[-1]) and not in_conversation:
            continue
        # A shared host passes its first terminal's variables to every conversation's commands.
        may_be_anothers = is_hosted and conversation and not in_conversation
        # A person may be working in a terminal that the agent happened to start.
        is_terminal = any(
            each.program.lower().startswith(("tmux", "screen", "herdr"))
            and each.process.started >= agent.started
            for each in chain
        ) or controlling_tty(pid).tty not in (None, tty)
        is_own = is_proved and not (may_be_anothers or is_terminal or hosted_harness(chain[0]))
        (found.own if is_own else found.doubtful).append(chain[0])
    return found


def name_processes(processes: Sequence[ProcessInfo]) -> str:
    """Arguments are left out, since they may hold secrets."""
    named = [f"{one_line(each.program)[:40]} (pid {each.process.pid})" for each in processes]
    more = len(named) - _MAX_NAMED
    return ", ".join(named[:_MAX_NAMED]) + f" and {more} more" * (more > 0)


def _pane_in(environment: dict[str, str]) -> list[str]:
    return [environment[n] for n in ("TMUX", "TMUX_PANE", "HERDR_PANE_ID") if n in environment]


def _is_led_by(pid: int, leader: int) -> bool:
    with suppress(OSError):
        return leader in (os.getpgid(pid), os.getsid(pid))
    return False

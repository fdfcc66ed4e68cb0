"""This module ends an agent, and reports only what was seen to end."""

import asyncio
import signal
import time

from relayd import terminals
from relayd.common.home import Home
from relayd.control.actions import Result, Stop
from relayd.control.leftovers import Leftovers, find_leftovers, name_processes
from relayd.daemon.runtime import Runtime
from relayd.harness_api.processes import own_descendants
from relayd.harness_api.registry import find_harness
from relayd.seats import bindings
from relayd.seats.bindings import Binding
from relayd.system.clock import wait_until
from relayd.system.process_tree import Process, ProcessInfo, ask_parent_to_reap
from relayd_auth.errors import Refused

_GRACE_S = 10.0
_CHILDREN_END_S = 1.0
_PANE_CLOSES_S = 1.0
_OUR_PANE_CLOSES_S = 5.0  # it is sure to close, where a user's may go back to its shell


async def stop(runtime: Runtime, binding: Binding, asked: Stop, seconds: float) -> Result:
    seated = await runtime.store.read(bindings.active)
    if not binding.shared:
        await runtime.store.write(
            lambda node: bindings.change(node, binding.generation, leaving="stopped")
        )
    result = await asyncio.to_thread(_stop, runtime.home, binding, seated, asked.force, seconds)
    if result.process_gone:
        await runtime.store.write(lambda node: bindings.end(node, binding, "exited"))
    result.binding_released = result.process_gone
    return result


def _stop(
    home: Home, binding: Binding, seated: list[Binding], force: bool, seconds: float
) -> Result:
    harness = find_harness(binding.harness)
    if binding.shared:
        title = harness.title if harness else binding.harness
        raise Refused(
            f"{binding.seat} runs in {title}'s shared daemon, and its own process is not known.",
            "End it in its terminal.",
        )
    if binding.process.liveness() == "unknown":
        raise Refused(
            f"{binding.seat} runs where this daemon cannot see it, as in another container.",
            "End it there.",
        )
    at = terminals.locate(home, binding) if binding.pane else None
    below = own_descendants(binding.process)
    left = find_leftovers(binding, seated)
    started = [*below, *left.own]
    programs = harness.programs if harness else (binding.harness,)
    # A launcher's script may not pass a signal on, and a killed process passes on nothing.
    own = [
        binding.process,
        binding.agent,
        *(each.process for each in below if each.program in programs),
    ]
    for process in dict.fromkeys([*own, *(each.process for each in started if force)]):
        _signal(process, signal.SIGKILL if force else signal.SIGTERM)
    deadline = time.monotonic() + min(max(seconds - 1, 1), _GRACE_S)
    while (
        not (gone := all(each.liveness() == "dead" for each in own)) and time.monotonic() < deadline
    ):
        time.sleep(0.02)
    result = Result(
        outcome="stopped" if gone else "unconfirmed", process_gone=gone, pid=binding.process.pid
    )
    if not gone:
        result.reason = "it was not seen to end, so it keeps its seat" + (
            "" if force else "; try again with force"
        )
    else:
        result.reason = _report_leftovers(started, left, force)
    if at:
        deadline = time.monotonic() + gone * (
            _OUR_PANE_CLOSES_S if binding.spawned_by else _PANE_CLOSES_S
        )
        while (
            pane_gone := at.terminal.is_gone(at.pane)
        ) is not True and time.monotonic() < deadline:
            ask_parent_to_reap(binding.process)
            time.sleep(0.05)
        result.pane, result.pane_gone = at.pane.id, pane_gone
    return result


def _report_leftovers(started: list[ProcessInfo], left: Leftovers, force: bool) -> str:
    def alive(processes: list[ProcessInfo]) -> list[ProcessInfo]:
        return [each for each in processes if each.process.liveness() == "alive"]

    wait_until(lambda: not alive(started), _CHILDREN_END_S)
    ended = [each for each in left.own if force and each.process.liveness() == "dead"]
    groups = {
        "also ended": ended,
        "still running": alive(started),
        "still running, and perhaps not its own": alive(left.doubtful),
    }
    return "; ".join(f"{how}: {name_processes(them)}" for how, them in groups.items() if them)


def _signal(process: Process, number: int) -> None:
    if process.send_signal(number):
        process.send_signal(signal.SIGCONT)  # a suspended one would never see it

"""Ending an agent, and saying only what was seen to end."""

import asyncio
import os
import signal
import time
from contextlib import suppress

from relayd.control.actions import Result, Stop
from relayd.daemon.runtime import Runtime
from relayd.home import Home
from relayd.seats import bindings
from relayd.seats.bindings import Binding
from relayd.seats.processes import Process, descendants, have_reaped
from relayd.wake import terminals
from relayd_auth.errors import Refused

_GRACE_S = 10.0
_PANE_CLOSES_S = 1.0
_OUR_PANE_CLOSES_S = 5.0  # it is sure to close, where a user's may go back to its shell


async def stop(runtime: Runtime, binding: Binding, asked: Stop, seconds: float) -> Result:
    result = await asyncio.to_thread(_stop, runtime.home, binding, asked.force, seconds)
    if result.process_gone:
        await runtime.store.write(lambda node: bindings.end(node, binding, "exited"))
    result.binding_released = result.process_gone
    return result


def _stop(home: Home, binding: Binding, force: bool, seconds: float) -> Result:
    if binding.shared:
        raise Refused(
            f"{binding.seat} runs in Codex's shared daemon, and its own process is not known.",
            "End it in its terminal.",
        )
    at = terminals.locate(home, binding) if binding.pane else None
    below = descendants(binding.process)
    # A launcher's script may not pass a signal on, and a killed process passes on nothing.
    own = [
        binding.process,
        binding.agent,
        *(each.process for each in below if each.program == binding.harness),
    ]
    for process in dict.fromkeys([*own, *(each.process for each in below if force)]):
        _signal(process, signal.SIGKILL if force else signal.SIGTERM)
    give_up = time.monotonic() + min(max(seconds - 1, 1), _GRACE_S)
    while not (gone := all(each.fate() == "dead" for each in own)) and time.monotonic() < give_up:
        time.sleep(0.02)
    result = Result(
        outcome="stopped" if gone else "unconfirmed", process_gone=gone, pid=binding.process.pid
    )
    if not gone:
        result.reason = "it was not seen to end, so it keeps its seat" + (
            "" if force else "; try --force"
        )
    if at:
        give_up = time.monotonic() + gone * (
            _OUR_PANE_CLOSES_S if binding.spawned_by else _PANE_CLOSES_S
        )
        while (
            pane_gone := at.terminal.is_gone(at.pane)
        ) is not True and time.monotonic() < give_up:
            have_reaped(binding.process)
            time.sleep(0.05)
        result.pane, result.pane_gone = at.pane.id, pane_gone
    return result


def _signal(process: Process, number: int) -> None:
    if process.fate() == "alive":
        with suppress(ProcessLookupError, PermissionError):
            os.kill(process.pid, number)
            os.kill(process.pid, signal.SIGCONT)  # a suspended one would never see it

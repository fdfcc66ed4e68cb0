"""This module seats a Codex that has had no prompt.

It runs no hook until then, so its daemon is asked.
"""

import asyncio
import os
import time
from contextlib import suppress
from functools import cache

import msgspec
import psutil

from relayd.daemon.runtime import Runtime
from relayd.harnesses.codex import HARNESS
from relayd.harnesses.codex.app_server import app_server, codex_home, control_socket
from relayd.seats import bindings
from relayd.seats.auto_claim import auto_claim
from relayd.seats.caller import Caller
from relayd.seats.occupancy import RunningAgent, with_pane
from relayd.seats.shared_host import sessions_in
from relayd.store.node import Node
from relayd.system.process_tree import Process, this_process
from relayd.system.processes import start_date
from relayd_auth.errors import RelaydError

_POLL_INTERVAL_S = 2.0
_CLOCK_TOLERANCE_S = 1.0


class _Thread(msgspec.Struct, frozen=True, rename="camel"):
    id: str
    cwd: str
    path: str | None = None
    originator: str | None = None
    thread_source: str | None = None

    @property
    def began(self) -> float:
        """From its id, a version 7 UUID. Until a prompt, its own createdAt is always now."""
        return int(self.id.replace("-", "")[:12], 16) / 1000


def start_codex_discovery(runtime: Runtime) -> None:
    threads: dict[str, _Thread] = {}

    @cache
    def find_home() -> tuple[Process, str]:
        ours = this_process()
        return ours, codex_home(ours)

    async def look() -> None:
        nonlocal threads
        ours, home = find_home()
        if os.path.exists(control_socket(home)):
            try:
                threads = await asyncio.to_thread(_loaded, home, threads)
                await _seat_all(runtime, ours, list(threads.values()))
            except (OSError, msgspec.ValidationError):  # no daemon that we know; hooks will seat it
                threads = {}

    runtime.jobs.every(_POLL_INTERVAL_S, "looking for Codex sessions", look)


def _loaded(home: str, known: dict[str, _Thread]) -> dict[str, _Thread]:
    with open(os.path.join(home, "hooks.json"), "rb") as hooks:
        if b"relayd" not in hooks.read():  # its user has not asked for mail
            return {}
    # Its daemon may name itself after its first client, which must be the terminal.
    if abs(time.time() - os.lstat(control_socket(home)).st_mtime) < _POLL_INTERVAL_S:
        return {}
    with app_server(home) as server:
        return {
            id: known.get(id)
            or msgspec.convert(server.request("thread/read", threadId=id)["thread"], _Thread)
            for id in server.request("thread/loaded/list")["data"]
        }


async def _seat_all(runtime: Runtime, ours: Process, threads: list[_Thread]) -> None:
    threads = [t for t in threads if (t.originator, t.thread_source) == ("codex-tui", "user")]
    free = await runtime.store.read(lambda node: [t for t in threads if _is_free(node, t)])
    for folder in {thread.cwd for thread in free}:
        sessions = await asyncio.to_thread(sessions_in, HARNESS, ours, folder)
        await _seat(runtime, sessions, [thread for thread in free if thread.cwd == folder])


def _is_free(node: Node, thread: _Thread) -> bool:
    known = bindings.of_conversation(node, thread.id)
    return known is None or known.ended == "exited"


async def _seat(runtime: Runtime, sessions: list[Process], threads: list[_Thread]) -> None:
    if pair := await runtime.store.read(lambda node: _only_pair(node, sessions, threads)):
        session, thread = pair
        seen = await asyncio.to_thread(with_pane, runtime.home, RunningAgent(process=session))
        await runtime.store.write(lambda node: _claim_for(node, seen, thread))


def _only_pair(
    node: Node, sessions: list[Process], threads: list[_Thread]
) -> tuple[Process, _Thread] | None:
    """Nothing says which terminal shows which thread, so in any doubt there is none."""
    if len(sessions) > 1:  # with only one, a further thread is its /new
        sessions = [each for each in sessions if bindings.of_process(node, each) is None]
    if len(sessions) != 1:
        return None
    shown = [thread for thread in threads if _may_show(node, sessions[0], thread)]
    return (sessions[0], shown[0]) if len(shown) == 1 else None


def _may_show(node: Node, session: Process, thread: _Thread) -> bool:
    """A thread stays loaded after its terminal closes, so an older one must be asked for by id."""
    with suppress(psutil.Error):
        process = psutil.Process(session.pid)
        if bindings.of_conversation(node, thread.id) is None:
            return thread.began > start_date(session.started) - _CLOCK_TOLERANCE_S
        return thread.id in process.cmdline() and bindings.of_process(node, session) is None
    return False


def _claim_for(node: Node, session: RunningAgent, thread: _Thread) -> None:
    caller = Caller(pid=session.process.pid, cwd=thread.cwd)
    with suppress(RelaydError):  # its first hook tells it why it has no seat
        if binding := auto_claim(node, caller, thread.id, HARNESS.name, session):
            bindings.change(node, binding.generation, transcript=thread.path)

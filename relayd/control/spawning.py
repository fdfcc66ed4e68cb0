"""Starting an agent in tmux, bound to a seat from its first step."""

import asyncio
import os
import re
import time
from contextlib import suppress

import msgspec

from relayd.control.actions import Result, Spawn
from relayd.control.definitions import installed
from relayd.control.exits import note_exit_of
from relayd.control.judging import Case
from relayd.control.launch import Launch
from relayd.control.own_tmux import tmux
from relayd.daemon.process import own_command
from relayd.daemon.runtime import Runtime
from relayd.home import Home
from relayd.node import Node
from relayd.rooms.welcoming import await_room, welcome
from relayd.seats import bindings
from relayd.tasks import worktrees
from relayd.tasks.starting import await_free_task, give_task
from relayd.teams.directory import projects, team_by_id
from relayd.text import one_line
from relayd.wake.terminals import PaneError
from relayd_auth.errors import BadInput, NotFound, RelaydError

_SIZE = ("-x", "120", "-y", "40")
_STARTING_S = 30.0
_SURVIVES_S = 0.5  # an agent that exits at once has failed to start


def project_folder(node: Node, team: bytes, wanted: str | None) -> str:
    known = [root for root, owner in projects(node).items() if owner == team]
    found = [root for root in known if wanted in (None, root, os.path.basename(root))]
    if len(found) == 1 and os.path.isdir(found[0]):
        return found[0]
    if len(found) > 1:
        raise BadInput(
            f"The team has several projects here: {', '.join(found)}.", "Name one with --project."
        )
    raise NotFound(
        f"The team has no project {wanted!r} here." if wanted else "The team has no project here.",
        f"The owner adds one: relayd team create {team_by_id(node, team).name} --project DIR",
    )


async def spawn(runtime: Runtime, case: Case, asked: Spawn) -> Result:
    home, name = runtime.home, case.request.target
    installed(home, asked.agent)
    folder = await runtime.store.read(lambda node: project_folder(node, case.team, asked.project))
    room = await await_room(runtime, case.team, bytes.fromhex(asked.room)) if asked.room else None
    task = await await_free_task(runtime, case.team, asked.task) if asked.task else None
    if task and asked.worktree:
        folder = await asyncio.to_thread(worktrees.make, home, folder, task)
    launch = Launch(
        os.fsencode(home.path),
        case.team,
        name,
        asked.agent,
        os.fsencode(folder),
        case.spawner,
        room.id if room else None,
        asked.idle_stop,
    )
    pane, pid = await _open_pane(runtime, case, launch)
    if room:
        await runtime.store.write(lambda node: welcome(node, room, name))
    said = [f"{asked.agent} runs in {folder}"]
    if task:
        said.append(await runtime.store.write(lambda node: give_task(node, case.team, name, task)))
    return Result(outcome="spawned", reason="; ".join(said), pid=pid, pane=pane)


async def _open_pane(runtime: Runtime, case: Case, launch: Launch) -> tuple[str, int]:
    """Return the pane and the pid, once the agent holds its seat."""
    home, name = runtime.home, launch.seat
    session = f"{re.sub(r'[^a-z0-9_-]', '_', name)}-{os.urandom(2).hex()}"
    command = own_command("launch", msgspec.msgpack.encode(launch).hex())
    # The pane stays while it starts, so that the last words of one that fails can be read.
    keep = (";", "set-option", "-p", "-t", f"={session}:", "remain-on-exit", "on")
    start = ("new-session", "-d", "-s", session, *_SIZE, "-PF", "#{pane_id} #{pane_pid}")
    pane, pid = (await asyncio.to_thread(tmux, home, *start, *command, *keep)).split()
    if not await _started(runtime, case, int(pid), pane):
        said = await asyncio.to_thread(_last_words, home, pane)
        raise RelaydError(
            f"The agent {launch.agent} did not start. {said}",
            "Try its command by hand on that machine.",
        )
    await asyncio.to_thread(note_exit_of, home, pane)
    return pane, int(pid)


async def _started(runtime: Runtime, case: Case, pid: int, pane: str) -> bool:
    give_up, changed = time.monotonic() + _STARTING_S, runtime.store.changed
    while time.monotonic() < give_up:
        seen = changed.count
        held = await runtime.store.read(
            lambda node: bindings.latest(node, case.team, case.request.target)
        )
        if held and held.process.pid == pid:
            await asyncio.sleep(_SURVIVES_S)
            return held.process.fate() == "alive"
        if await asyncio.to_thread(_is_dead, runtime.home, pane):
            break
        await changed.after(seen, 0.2)
    return False


def _is_dead(home: Home, pane: str) -> bool:
    return tmux(home, "display-message", "-p", "-t", pane, "#{pane_dead}") == "1"


def _last_words(home: Home, pane: str) -> str:
    said = tmux(home, "capture-pane", "-p", "-J", "-S", "-50", "-t", pane)
    with suppress(PaneError):
        tmux(home, "kill-pane", "-t", pane)
    return one_line(said)[-400:]

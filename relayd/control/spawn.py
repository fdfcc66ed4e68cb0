"""This module starts an agent in tmux, bound to a seat from its first step."""

import asyncio
import os
import re
import signal
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from tempfile import NamedTemporaryFile
from typing import NamedTuple

import msgspec

from relayd.common import next_steps
from relayd.common.home import Home
from relayd.common.text import one_line
from relayd.control.actions import Result, Spawn
from relayd.control.audit_writer import AuditWriter
from relayd.control.authorize import Reauthorize, RequestContext, may_see_screen
from relayd.control.definitions import find_definition
from relayd.control.first_screen import watch_start
from relayd.control.launch import LaunchSpec
from relayd.control.owner_environment import OwnerEnvironment, owner_environment
from relayd.control.poke import PokeCallbacks, PokeQueue, StampedText, stamp
from relayd.control.resume import PastConversation, last_conversation
from relayd.control.slots import as_plain_prompt, fill_slots
from relayd.daemon.process import relayd_command
from relayd.daemon.runtime import Runtime
from relayd.harness_api.processes import own_descendants
from relayd.seats import bindings
from relayd.seats.bindings import Binding
from relayd.seats.exits import record_exit_of
from relayd.store.node import Node
from relayd.system.paths import same_path
from relayd.system.process_tree import Process, process_at
from relayd.tasks.claim_on_spawn import await_free_task, claim_for_agent
from relayd.tasks.own_node import in_thread
from relayd.tasks.taking_up import bring_work, prepare_worktree
from relayd.tasks.worktree_setup import set_up
from relayd.teams.directory import projects, team_by_id
from relayd.terminals.tmux_server import require_tmux, tmux
from relayd_auth.errors import BadInput, NotFound, Refused, RelaydError

_SIZE = ("-x", "120", "-y", "40")
_START_TIMEOUT_S = 30.0
_CODE_TIMEOUT_S = 15.0  # at the least, however little of the request's time is left

# Rooms lie above control, so the daemon passes this in. Given the ids of a team and a room, it
# waits for the room, and returns the store job that brings a seat into it.
PrepareRoomJoin = Callable[[Runtime, bytes, bytes], Awaitable[Callable[[Node, str], None]]]


def project_folder(node: Node, team: bytes, wanted: str | None) -> str:
    known = [root for root, owner in projects(node).items() if owner == team]
    found = [root for root in known if wanted is None or _is_called(root, wanted)]
    if len(found) == 1 and os.path.isdir(found[0]):
        return found[0]
    if len(found) > 1:
        raise BadInput(
            f"The team has several projects here: {', '.join(found)}.",
            ("Name one with ", next_steps.PROJECT, "."),
        )
    raise NotFound(
        f"The team has no project {wanted!r} here." if wanted else "The team has no project here.",
        f"The owner adds one: relayd team create {team_by_id(node, team).name} --project DIR",
    )


def _is_called(root: str, name: str) -> bool:
    """By its whole path, or by its last part."""
    return same_path(root, os.path.join(os.path.dirname(root), name))


class _Plan(NamedTuple):
    launch: LaunchSpec
    task: bytes | None
    prompt_as_poke: bool
    details: list[str]  # for whoever asked
    advice: list[str]  # for the agent


class Spawner:
    def __init__(self, runtime: Runtime, prepare_room: PrepareRoomJoin, pokes: PokeQueue) -> None:
        self._runtime, self._prepare_room, self._pokes = runtime, prepare_room, pokes
        self._lock = asyncio.Lock()
        self._promised: set[bytes] = set()  # tasks whose agents are starting

    async def spawn(
        self,
        context: RequestContext,
        asked: Spawn,
        writer: AuditWriter,
        check: Reauthorize,
        deadline: float,
    ) -> Result:
        runtime, name, entry = self._runtime, context.request.target, writer.entry
        room = bytes.fromhex(asked.room) if asked.room else None
        stamped = stamp(entry.sender, entry.request, asked.prompt) if asked.prompt else None
        owners = await asyncio.to_thread(owner_environment, runtime.home, context.typed_in)
        async with AsyncExitStack() as starting:
            await runtime.store.read(check)
            plan = await self._plan(context, asked, owners, stamped)
            if task := plan.task:
                if task in self._promised:
                    raise Refused(
                        "Another agent is starting for that task.", "Name one that is ready."
                    )
                self._promised.add(task)
                starting.callback(self._promised.discard, task)
                seconds = max(deadline - time.monotonic(), _CODE_TIMEOUT_S)
                await in_thread(runtime.home, lambda n: _add_code(n, plan, task, asked, seconds))
            async with self._lock:  # Code may be long in coming, so it is awaited before this.
                await runtime.store.read(check)
                join_room = await self._prepare_room(runtime, context.team, room) if room else None
                held, pane = await starting.enter_async_context(
                    _starting(runtime, asked.agent, plan.launch)
                )
            if (screen := await watch_start(runtime.home, held)) is None:
                raise await asyncio.to_thread(_failed_start, runtime.home, asked.agent, pane)
            await asyncio.to_thread(record_exit_of, runtime.home, pane)
            if join_room:
                await runtime.store.write(lambda node: join_room(node, name))
            if task:
                plan.details.append(
                    await runtime.store.write(
                        lambda node: claim_for_agent(node, context.team, name, task, plan.advice)
                    )
                )
        if stamped and plan.prompt_as_poke:
            plan.details.append(await self._poke(held, stamped, writer))
        plan.details.insert(0, f"{asked.agent} runs in {os.fsdecode(plan.launch.folder)}")
        result = Result(outcome="spawned", pid=held.process.pid, pane=pane)
        if screen.waits:
            # The screen is another right once it may hold an earlier conversation.
            is_open = not asked.resume or await runtime.store.read(
                lambda node: may_see_screen(node, context)
            )
            result.waiting_for = (is_open and screen.shows) or "something in its pane"
            plan.details.append(
                f"it waits {screen.waits}: {result.waiting_for}; `relayd attach {name}` opens it"
            )
        result.reason = "; ".join(plan.details)
        return result

    async def _plan(
        self,
        context: RequestContext,
        asked: Spawn,
        owners: OwnerEnvironment,
        stamped: StampedText | None,
    ) -> _Plan:
        runtime, home, name = self._runtime, self._runtime.home, context.request.target
        definition = find_definition(home, asked.agent)
        program, slots = definition.program(owners.variables), definition.slots
        harness = definition.harness(home)
        await asyncio.to_thread(require_tmux)
        folder, past = await runtime.store.read(
            lambda node: _folder_and_conversation(node, context, asked, harness)
        )
        conversation, model = past.id if past else None, asked.model
        # Another definition may name a model of its own.
        if not model and past and past.definition == asked.agent and slots.model:
            model = past.model
        has_slot = slots.prompt and (slots.resume_takes_prompt or not asked.resume)
        as_poke, prompt = bool(harness and not has_slot), None
        if stamped and asked.prompt and not as_poke:
            is_owners = await runtime.store.read(context.is_from_owner)
            prompt = as_plain_prompt(asked.prompt if is_owners else stamped.text)
        words = fill_slots(asked.agent, slots, resume=conversation, model=model, prompt=prompt)
        task = await await_free_task(runtime, context.team, asked.task) if asked.task else None
        environment = definition.environment(owners.variables)
        launch = LaunchSpec(
            home=os.fsencode(home.path),
            team=context.team,
            seat=name,
            argv=[os.fsencode(word) for word in (program, *definition.argv[1:], *words)],
            environment={os.fsencode(k): os.fsencode(v) for k, v in environment.items()},
            tags=definition.capabilities,
            folder=os.fsencode(folder),
            conversation=conversation,
            spawned_by=context.spawner,
            room=bytes.fromhex(asked.room) if asked.room else None,
            idle_stop=asked.idle_stop,
            definition=asked.agent,
            model=model,
        )
        return _Plan(launch, task, as_poke, [*filter(None, [owners.warning])], [])

    async def _poke(self, held: Binding, stamped: StampedText, writer: AuditWriter) -> str:
        """Give the prompt to an agent that cannot take it in its argv, and say how that went."""

        def check(node: Node) -> Binding:
            now = bindings.holder(node, held.team, held.seat)
            if now is None or now.generation != held.generation:
                raise Refused("The agent ended before it took its prompt.", "Spawn it again.")
            return now

        # As a request of its own, it is seen to be unfinished if the daemon stops meanwhile.
        writer = writer.follow_up("poke", stamped.text)
        try:
            now = await self._runtime.store.read(check)
            callbacks = PokeCallbacks(check, writer.finish_waiting)
            poked = await self._pokes.poke(now, stamped, callbacks)
        except RelaydError as error:
            await writer.finish(error)
            return f"it did not get the prompt: {error.cause}"
        await writer.finish(poked)
        return f"its prompt is {poked.outcome}: {poked.reason}"


def _add_code(node: Node, plan: _Plan, task: bytes, asked: Spawn, seconds: float) -> None:
    """Bring the task's code here, and point the plan at its worktree if one was asked for."""
    project = os.fsdecode(plan.launch.folder)
    if not asked.worktree:
        plan.advice.extend(bring_work(node, task, project))
        plan.details.extend(plan.advice)
        return
    folder, remarks = prepare_worktree(node, project, task, asked.base, seconds)
    plan.launch.folder = os.fsencode(folder)
    variables = {os.fsdecode(k): os.fsdecode(v) for k, v in plan.launch.environment.items()}
    plan.details.extend([*remarks, *set_up(node.home, project, folder, variables)])


def _folder_and_conversation(
    node: Node, context: RequestContext, asked: Spawn, harness: str | None
) -> tuple[str, PastConversation | None]:
    if not asked.resume:
        return project_folder(node, context.team, asked.project), None
    past = last_conversation(node, context.team, context.request.target, harness)
    if asked.project and not _is_called(past.project, asked.project):
        raise BadInput(f"That conversation is in {past.project}.", "Name that project, or none.")
    return past.folder, past


@asynccontextmanager
async def _starting(
    runtime: Runtime, agent: str, launch: LaunchSpec
) -> AsyncIterator[tuple[Binding, str]]:
    """Yield the binding and the pane once the agent holds its seat. Any failure ends the agent."""
    home, process = runtime.home, None
    session = f"{re.sub(r'[^a-z0-9_-]', '_', launch.seat)}-{os.urandom(4).hex()}"
    try:
        with NamedTemporaryFile(dir=home.path, prefix="spawn-") as file:
            file.write(msgspec.msgpack.encode(launch))
            file.flush()
            pane, pid = await asyncio.to_thread(_open_pane, home, session, file.name)
            process = process_at(pid)
            if (held := await _wait_for_seat(runtime, launch, pid, pane)) is None:
                raise await asyncio.to_thread(_failed_start, home, agent, pane)
        yield held, pane
    except BaseException:
        await asyncio.to_thread(_kill_session, home, session, process)
        raise


def _open_pane(home: Home, session: str, spec_path: str) -> tuple[str, int]:
    command = relayd_command("launch", os.fsencode(spec_path).hex())
    # The pane stays while it starts, so that the last output of one that fails can be read.
    keep = (";", "set-option", "-p", "-t", f"={session}:", "remain-on-exit", "on")
    start = ("new-session", "-d", "-s", session, *_SIZE, "-PF", "#{pane_id} #{pane_pid}")
    pane, pid = tmux(home, *start, *command, *keep).split()
    return pane, int(pid)


def _kill_session(home: Home, session: str, process: Process | None) -> None:
    """Closing the pane is not enough, since an agent may ignore the hang-up."""
    if process and process.liveness() == "alive":
        for each in (process, *(below.process for below in own_descendants(process))):
            each.send_signal(signal.SIGKILL)
    with suppress(RelaydError):
        tmux(home, "kill-session", "-t", f"={session}")


async def _wait_for_seat(
    runtime: Runtime, launch: LaunchSpec, pid: int, pane: str
) -> Binding | None:
    deadline, changed = time.monotonic() + _START_TIMEOUT_S, runtime.store.changed
    while time.monotonic() < deadline:
        seen = changed.count
        held = await runtime.store.read(lambda n: bindings.latest(n, launch.team, launch.seat))
        if held and held.process.pid == pid:
            return held
        if await asyncio.to_thread(_is_dead, runtime.home, pane):
            break
        await changed.wait(seen, 0.2)
    return None


def _is_dead(home: Home, pane: str) -> bool:
    return tmux(home, "display-message", "-p", "-t", pane, "#{pane_dead}") == "1"


def _failed_start(home: Home, agent: str, pane: str) -> RelaydError:
    output = one_line(tmux(home, "capture-pane", "-p", "-J", "-S", "-50", "-t", pane))[-400:]
    what = "did not start: it exited at once" if _is_dead(home, pane) else "did not start"
    return RelaydError(
        f"The agent {agent} {what}. {output}", "Try its command by hand on that machine."
    )

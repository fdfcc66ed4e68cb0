"""The rest of a hook: in the daemon if it is up, and otherwise in the command."""

import asyncio
from contextlib import closing
from typing import TYPE_CHECKING, Any

import msgspec

from relayd.home import Home
from relayd.node import Node
from relayd.seats.caller import Caller
from relayd.wake import hooks, notices
from relayd.wake.examine import examine
from relayd.wake.routes.rewake import ClaudeRewake, pipe_path
from relayd.wake.settings import settings
from relayd_cli.resident.client import describe_process

if TYPE_CHECKING:
    from relayd_cli.resident.server import Call

# For stdout; the notice to confirm once that is written; the pipe and agent that Rewake watches.
Answer = tuple[str, dict[str, Any] | None, tuple[str, int] | None]


def _given(request: dict[str, Any]) -> hooks.Input | None:
    try:
        return msgspec.json.decode(request["input"], type=hooks.Input)
    except ValueError:
        return None


def _glance(node: Node, caller: Caller, request: dict[str, Any]) -> hooks.Reply | None:
    given = _given(request)
    return hooks.glance(node, caller, request["event"], given) if given else None


def _reply(node: Node, caller: Caller, request: dict[str, Any]) -> hooks.Reply:
    if (given := _given(request)) is None:
        return hooks.Reply()
    return hooks.on_hook(node, caller, request["harness"], request["event"], given)


def _answer(home: Home, reply: hooks.Reply, event: str) -> Answer:
    binding = reply.binding
    if binding and event == "Rewake" and settings(home).native:
        found = examine(home, binding, failed={ClaudeRewake.name: ""})
        if not (found and found.route and found.route.kind == "native"):
            return "", None, (pipe_path(home, binding.generation), binding.agent.pid)
    taken = (
        {"generation": binding.generation, "mark": reply.mark} if binding and reply.mark else None
    )
    return reply.output, taken, None


def hook_here(home: Home, request: dict[str, Any]) -> Answer:
    with closing(Node.open(home)) as node:
        return _answer(home, _reply(node, Caller(**describe_process()), request), request["event"])


def confirm_here(home: Home, taken: dict[str, Any]) -> None:
    with closing(Node.open(home)) as node:
        notices.confirm(node, **taken)


async def serve_hook(call: "Call") -> Answer:
    from relayd.wake.waker import Waker

    runtime = call.runtime
    reply = await runtime.store.read(lambda node: _glance(node, call.caller, call.request))
    reply = reply or await runtime.store.write(lambda node: _reply(node, call.caller, call.request))
    if reply.binding and reply.presence:
        runtime.part(Waker).minder(reply.binding).hear(reply.presence)
    return await asyncio.to_thread(_answer, runtime.home, reply, call.request["event"])


async def serve_noticed(call: "Call") -> bool:
    await call.runtime.store.write(lambda node: notices.confirm(node, **call.request))
    return True

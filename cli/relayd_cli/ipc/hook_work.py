"""This module answers a hook: in the daemon if that is up, and otherwise in the command."""

import asyncio
from contextlib import closing, suppress
from typing import TYPE_CHECKING, Any

from relayd.common.home import Home
from relayd.hooks import handler
from relayd.hooks.telling import AFTER_TOOL
from relayd.seats import bindings
from relayd.seats.caller import Caller
from relayd.seats.occupancy import RunningAgent, with_pane
from relayd.store.node import Node
from relayd.wake import alerts, notices
from relayd.wake.adapter import HookInput, adapter_of
from relayd.wake.settings import settings
from relayd_cli.ipc.client import describe_process

if TYPE_CHECKING:
    from relayd_api.ipc.server import IpcCall

# For stdout; the notice to confirm once that is written; the pipe and agent that Rewake watches.
HookOutput = tuple[str, dict[str, Any] | None, tuple[str, int] | None]

_PANE_PATIENCE_S = 2.0  # well within the time that the hook waits for the daemon


def _hook_input(request: dict[str, Any]) -> HookInput | None:
    try:
        return adapter_of(request["harness"]).read_hook_input(request["event"], request["input"])
    except ValueError:
        return None


def _read_only_result(
    node: Node, caller: Caller, request: dict[str, Any]
) -> handler.HookResult | None:
    given = _hook_input(request)
    return handler.read_only_result(node, caller, request["event"], given) if given else None


def _to_locate(node: Node, caller: Caller, request: dict[str, Any]) -> RunningAgent | None:
    given = _hook_input(request)
    return handler.agent_to_locate(node, caller, request["event"], given) if given else None


def _reply(
    node: Node, caller: Caller, request: dict[str, Any], seen: RunningAgent | None
) -> handler.HookResult:
    if (given := _hook_input(request)) is None:
        return handler.HookResult()
    return handler.on_hook(node, caller, request["harness"], request["event"], given, seen)


def _answer(home: Home, reply: handler.HookResult, request: dict[str, Any]) -> HookOutput:
    binding = reply.binding
    may_wait = request["event"] == "Rewake" and settings(home).native
    if binding and may_wait and (pipe := adapter_of(request["harness"]).rewake_pipe(home, binding)):
        return "", None, (pipe, binding.agent.pid)
    taken = (
        {"generation": binding.generation, "mark": reply.mark} if binding and reply.mark else None
    )
    return reply.output, taken, None


def hook_here(home: Home, request: dict[str, Any]) -> HookOutput:
    with closing(Node.open(home)) as node:
        caller = Caller(**describe_process())
        agent = _to_locate(node, caller, request)
        reply = _reply(node, caller, request, agent and with_pane(home, agent))
        if reply.binding:  # One that 0.1.0 wrote has no row there yet.
            bindings.index_permission_mode(node, reply.binding)
        alerts.clear_flag_if_none(node)
        return _answer(home, reply, request)


def confirm_here(home: Home, taken: dict[str, Any]) -> None:
    with closing(Node.open(home)) as node:
        notices.confirm(node, **taken)


async def serve_hook(call: "IpcCall") -> HookOutput:
    from relayd.wake.waker import Waker

    runtime = call.runtime
    reply = await runtime.store.read(
        lambda node: _read_only_result(node, call.caller, call.request)
    )
    if reply is None:
        seen = await _locate(call)
        reply = await runtime.store.write(lambda n: _reply(n, call.caller, call.request, seen))
    if reply.binding and call.request["event"] in AFTER_TOOL:
        _drop_prompt_of_call(call, reply.binding)
    if reply.binding and reply.presence:
        given = _hook_input(call.request) if reply.presence == "waiting" else None
        asked_tool = adapter_of(call.request["harness"]).asked_tool
        tool = await asyncio.to_thread(asked_tool, reply.binding, given) if given else None
        runtime.part(Waker).monitor(reply.binding).on_hook(reply.presence, tool)
    return await asyncio.to_thread(_answer, runtime.home, reply, call.request)


def _drop_prompt_of_call(call: "IpcCall", binding: bindings.Binding) -> None:
    from relayd.prompts.pending import PendingPrompts

    prompts, adapter = call.runtime.part(PendingPrompts), adapter_of(call.request["harness"])
    with suppress(ValueError):
        if prompts.waiting() and (ran := adapter.read_dialog(call.request["input"])):
            prompts.drop_like(binding.generation, ran)


async def _locate(call: "IpcCall") -> RunningAgent | None:
    runtime = call.runtime
    if agent := await runtime.store.read(lambda node: _to_locate(node, call.caller, call.request)):
        with suppress(TimeoutError):
            async with asyncio.timeout(_PANE_PATIENCE_S):
                return await asyncio.to_thread(with_pane, runtime.home, agent)
    return None


async def serve_noticed(call: "IpcCall") -> bool:
    await call.runtime.store.write(lambda node: notices.confirm(node, **call.request))
    return True

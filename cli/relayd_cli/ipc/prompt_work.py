"""This module serves a `Prompt` hook in the daemon, and lists its dialog while that is open."""

import asyncio
import time
from contextlib import closing
from typing import Any

from relayd.common.home import Home
from relayd.hooks.handler import find_binding
from relayd.prompts.model import AgentDialog, PromptAnswer
from relayd.prompts.pending import PendingPrompts
from relayd.seats.bindings import Binding
from relayd.seats.caller import Caller
from relayd.setup.manifest import answers_prompts
from relayd.store.node import Node
from relayd.wake.adapter import HarnessAdapter, adapter_of
from relayd_api.ipc.server import IpcCall, cancel_on_disconnect
from relayd_cli.ipc.client import describe_process

_POLL_S = 0.2
_OPENS_WITHIN_S = 3.0


def _read_request(
    node: Node, caller: Caller, request: dict[str, Any]
) -> tuple[Binding, AgentDialog] | None:
    adapter, stdin = adapter_of(request["harness"]), request["input"]
    try:
        given, dialog = adapter.read_hook_input("Prompt", stdin), adapter.read_dialog(stdin)
    except ValueError:
        return None
    if dialog is None or not answers_prompts(node.home, request["harness"]):
        return None
    binding = find_binding(node, caller, given)
    return (binding, dialog) if binding else None


def find_dialog_here(home: Home, request: dict[str, Any]) -> str | None:
    """With the daemon down, return the open dialog's mark, if the hook should wait for one."""
    with closing(Node.open(home)) as node:
        found = _read_request(node, Caller(**describe_process()), request)
    return asyncio.run(_await_opening(adapter_of(request["harness"]), found[0])) if found else None


@cancel_on_disconnect
async def serve_prompt(call: IpcCall) -> str:
    """Return the hook's stdout, which is empty unless a person answered."""
    request, adapter = call.request, adapter_of(call.request["harness"])
    found = await call.runtime.store.read(lambda node: _read_request(node, call.caller, request))
    if found is None:
        return ""
    binding, dialog = found
    mark = request.get("mark") or await _await_opening(adapter, binding)
    if mark is None:
        return ""
    call.send_remark(mark)  # The hook gives it to the next daemon.
    answer = await _await_answer(call, binding, dialog, mark)
    return adapter.format_answer(request["input"], answer) if answer else ""


async def _await_opening(adapter: HarnessAdapter, binding: Binding) -> str | None:
    """A dialog that does not open is held back by the hook, which must then give way."""
    deadline = time.monotonic() + _OPENS_WITHIN_S
    while time.monotonic() < deadline:
        if mark := await asyncio.to_thread(adapter.open_dialog, binding):
            return mark
        await asyncio.sleep(_POLL_S / 4)
    return None


async def _await_answer(
    call: IpcCall, binding: Binding, dialog: AgentDialog, mark: str
) -> PromptAnswer | None:
    request, prompts = call.request, call.runtime.part(PendingPrompts)
    answered: asyncio.Future[PromptAnswer] = asyncio.get_running_loop().create_future()

    def is_open() -> bool:
        return (
            binding.agent.liveness() != "dead"
            and answers_prompts(call.runtime.home, request["harness"])
            and adapter_of(request["harness"]).open_dialog(binding) == mark
        )

    async def respond(answer: PromptAnswer) -> bool:
        if not await asyncio.to_thread(is_open) or answered.done():
            answered.cancel()
            return False
        answered.set_result(answer)
        return True

    if not await asyncio.to_thread(is_open):
        return None
    id = prompts.add(binding, request["key"], dialog, respond, request["since_ms"])
    try:
        while not answered.done() and await asyncio.to_thread(is_open):
            await asyncio.wait([answered], timeout=_POLL_S)
        return answered.result() if answered.done() and not answered.cancelled() else None
    finally:
        answered.cancel()
        prompts.drop(id)

"""This module lists the prompts of Codex's threads, as one more client of its daemon.

A subscriber keeps a thread loaded, so relayd subscribes only during a turn.
"""

import asyncio
import logging
from contextlib import ExitStack
from functools import partial
from typing import Any

from relayd.daemon.runtime import Runtime
from relayd.harnesses.codex import HARNESS, dialogs
from relayd.harnesses.codex.app_server import UNEXPECTED, AppServer, app_server, codex_home
from relayd.harnesses.codex.routes import CodexAppServer
from relayd.prompts.model import PromptAnswer
from relayd.prompts.pending import PendingPrompts
from relayd.seats.bindings import Binding
from relayd.setup.manifest import answers_prompts
from relayd.wake.waker import Waker

logger = logging.getLogger("relayd")

_POLL_S = 0.1
_RETRY_S = 1.0


def start_codex_prompts(runtime: Runtime) -> None:
    waker = runtime.part(Waker)
    watched: dict[tuple[int, str | None], asyncio.Task[None]] = {}

    async def follow() -> float | None:
        active = {
            (each.binding.generation, each.binding.conversation): each.binding
            for each in waker.monitors.values()
            if each.health
            and each.health.route == CodexAppServer.name
            and each.health.presence in ("thinking", "waiting")
        }
        wanted = active if active and answers_prompts(runtime.home, HARNESS.name) else {}
        for key in watched.keys() - wanted.keys():
            watched.pop(key).cancel()
        for key in wanted.keys() - watched.keys():
            name = f"listing the prompts of {wanted[key].seat} (binding {key[0]})"
            watched[key] = runtime.jobs.start(name, partial(_watch, runtime, wanted[key]))
        return _RETRY_S if active else None

    runtime.jobs.start("finding Codex's prompts", follow, on=waker.presence.changed)


async def _watch(runtime: Runtime, binding: Binding) -> float:
    try:
        with ExitStack() as stack:
            server = await asyncio.to_thread(_subscribe, stack, binding)
            await _ThreadPrompts(runtime.part(PendingPrompts), binding, server).run()
    except (OSError, *UNEXPECTED) as error:
        logger.info("%s: cannot list its prompts: %s", binding.seat, error)
    return _RETRY_S


def _subscribe(stack: ExitStack, binding: Binding) -> AppServer:
    """Codex then sends each request that is still open."""
    server = stack.enter_context(app_server(codex_home(binding.agent)))
    server.request("thread/resume", threadId=binding.conversation, excludeTurns=True)
    return server


class _ThreadPrompts:
    """This keeps one thread's open requests listed, for as long as its connection lasts."""

    def __init__(self, prompts: PendingPrompts, binding: Binding, server: AppServer) -> None:
        self._prompts, self._binding, self._server = prompts, binding, server
        self._listed: dict[object, str] = {}  # Each open request's id gives that of its prompt.
        self._patches: dict[str, Any] = {}  # A request names its patch only by the item's id.
        self._connection = asyncio.Lock()

    async def run(self) -> None:
        try:
            while True:
                async with self._connection:
                    await self._catch_up()
                await asyncio.sleep(_POLL_S)
        finally:
            while self._listed:
                self._prompts.drop(self._listed.popitem()[1])

    async def _catch_up(self) -> None:
        for message in await asyncio.to_thread(self._server.unread):
            params = message.get("params") or {}
            if message["method"] == "serverRequest/resolved":
                self._prompts.drop(self._listed.pop(params["requestId"], ""))
            elif message["method"] == "item/started" and "changes" in params["item"]:
                self._patches[params["item"]["id"]] = params["item"]["changes"]
            elif message["method"] == "item/completed":
                self._patches.pop(params["item"]["id"], None)
            elif "id" in message and params.get("threadId") == self._binding.conversation:
                await self._list(message)

    async def _list(self, request: dict[str, Any]) -> None:
        dialog = await asyncio.to_thread(dialogs.read_dialog, self._server, request, self._patches)
        if dialog:
            params, respond = request["params"], partial(self._respond, request)
            key = f"{params.get('turnId')} {params.get('itemId')} {request['id']}"
            self._listed[request["id"]] = self._prompts.add(
                self._binding, key, dialog, respond, params.get("startedAtMs")
            )

    async def _respond(self, request: dict[str, Any], answer: PromptAnswer) -> bool:
        async with self._connection:
            try:
                if self._listed:
                    await self._catch_up()  # Codex would drop a late answer without a word.
                if request["id"] not in self._listed:
                    return False
                await asyncio.to_thread(dialogs.send_answer, self._server, request, answer)
            except (OSError, *UNEXPECTED):
                self._server.close()  # The next connection lists it again, if it still waits.
                return False
        return True

"""A call as tools see it: whom it acts for, and what follows once its answer is out."""

from collections.abc import Awaitable, Callable
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from relayd.daemon.runtime import Runtime
from relayd.node import Node
from relayd.seats.caller import Actor, Caller, binding_of, identify
from relayd.seats.harnesses import agents_in
from relayd.seats.processes import lineage

T = TypeVar("T")


class Arguments(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A tool's input. Its JSON Schema is made from the fields."""


class Answer(NamedTuple):
    text: str
    once_written: Callable[[Node], None] | None = None  # a store job


class Call:
    def __init__(
        self,
        runtime: Runtime,
        pipe: Caller,
        thread: str | None,
        report: Callable[[str], Awaitable[None]],
    ) -> None:
        self.report = report  # a progress notification, if the client asked for them
        self.runtime, self.store = runtime, runtime.store
        # The pipe may share its harness's terminal, but whoever calls a tool is not a person.
        self._pipe, self._thread = replace(pipe, has_terminal=False), thread

    def caller(self, node: Node) -> Caller:
        caller = replace(self._pipe, conversations=self._conversations(node))
        held = binding_of(node, caller)
        if held and held.ended != "released":
            return caller
        team, seat = caller.inherited
        return replace(caller, team=team or None, seat=seat or None)

    def _conversations(self, node: Node) -> dict[str, str]:
        if self._thread:
            return {"codex": self._thread}
        # The pipe's variables date from its start, and an agent changes conversation without it.
        held = binding_of(node, replace(self._pipe, conversations={}))
        if held and held.conversation and self._pipe.conversations and self._pipe.pid:
            for harness, nearest in agents_in(node.home, lineage(self._pipe.pid))[:1]:
                if held.agent.is_same(nearest.process):
                    return {harness: held.conversation}
        return self._pipe.conversations

    async def read(self, job: Callable[[Actor], T]) -> T:
        return await self.store.read(lambda node: job(identify(node, self.caller(node))))

    async def write(self, job: Callable[[Actor], T]) -> T:
        return await self.store.write(lambda node: job(identify(node, self.caller(node))))

    async def until(self, look: Callable[[Actor], T | None], seconds: float) -> T | None:
        return await self.store.until(lambda n: look(identify(n, self.caller(n))), seconds)


class Tool(NamedTuple):
    """It has its function's name."""

    run: Callable[[Call, Any], Awaitable[Answer]]
    arguments: type[Arguments]
    description: str
    read_only: bool = False

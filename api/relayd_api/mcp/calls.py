"""This module defines a call as tools see it: whom it acts for, and what follows once its answer is
out.
"""

from collections.abc import Awaitable, Callable, Mapping
from typing import Any, NamedTuple, TypeVar

import msgspec
from msgspec.structs import replace

from relayd.daemon.runtime import Runtime
from relayd.harness_api.environment import parent_key
from relayd.harness_api.processes import own_ancestors
from relayd.harness_api.registry import harnesses
from relayd.seats.caller import Actor, Caller, binding_of, identify
from relayd.seats.recognition import agents_in
from relayd.seats.subagent_calls import is_noted_call
from relayd.store.node import Node
from relayd_api.mcp.long_answers import LongAnswers
from relayd_api.mcp.page_size import PageSize
from relayd_api.mcp.results import ToolResult

T = TypeVar("T")
SUBAGENT = "_subagent"  # A plugin that cannot reach `_meta` adds this to the arguments.


class ToolArguments(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """A subclass is one tool's input. Its JSON Schema is made from the fields."""


class ToolCall:
    def __init__(
        self,
        runtime: Runtime,
        pipe: Caller,
        meta: Mapping[str, object],
        report: Callable[[str], Awaitable[None]],
        page_size: PageSize,
        long_answers: LongAnswers,
        tools: Mapping[str, "Tool"],
    ) -> None:
        self.room = page_size.less_remarks()  # for the items of one answer
        self.long_answers, self.tools = long_answers, tools
        self.report = report  # a progress notification, if the client asked for them
        self.runtime, self.store = runtime, runtime.store
        # The pipe may share its harness's terminal, but whoever calls a tool is not a person.
        self._pipe, self._meta = replace(pipe, has_terminal=False), meta

    def caller(self, node: Node) -> Caller:
        caller = replace(self._pipe, conversations=self._conversations(node))
        caller = replace(caller, subagent=self._is_from_subagent(node))
        held = binding_of(node, caller)
        if held and held.ended != "released":
            return caller
        team, seat = caller.inherited
        return replace(caller, team=team or None, seat=seat or None)

    def _is_from_subagent(self, node: Node) -> bool:
        ids = (self._meta.get(each.mcp_call_key or "") for each in harnesses().values())
        noted = (is_noted_call(node.home, each) for each in ids if isinstance(each, str))
        return bool(self._meta.get(SUBAGENT)) or any(noted)

    def _conversations(self, node: Node) -> dict[str, str]:
        for name, described in harnesses().items():
            key = described.mcp_conversation_key
            if key and isinstance(told := self._meta.get(key), str) and told:
                parent = self._meta.get(described.mcp_parent_key or "")
                return {name: told} | (
                    {parent_key(name): parent} if isinstance(parent, str) else {}
                )
        # The pipe's variables date from its start, and an agent changes conversation without it.
        held = binding_of(node, replace(self._pipe, conversations={}))
        if held and held.conversation and self._pipe.conversations and self._pipe.pid:
            for harness, nearest in agents_in(node.home, own_ancestors(self._pipe.pid))[:1]:
                if held.agent.is_same(nearest.process):
                    return {harness: held.conversation}
        return self._pipe.conversations

    async def read(self, job: Callable[[Actor], T]) -> T:
        return await self.store.read(lambda node: job(identify(node, self.caller(node))))

    async def write(self, job: Callable[[Actor], T]) -> T:
        return await self.store.write(lambda node: job(identify(node, self.caller(node))))


class Tool(NamedTuple):
    """A tool has its function's name."""

    run: Callable[[ToolCall, Any], Awaitable[ToolResult]]
    arguments: type[msgspec.Struct]
    description: str
    read_only: bool = False

    def schema(self) -> dict[str, Any]:
        (schema,) = msgspec.json.schema_components([self.arguments])[1].values()
        return {k: v for k, v in schema.items() if k not in ("title", "description")}

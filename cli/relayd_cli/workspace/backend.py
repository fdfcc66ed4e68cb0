"""This module calls the store and the daemon for an event loop that must never wait for either."""

import asyncio
import socket
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing
from functools import cached_property
from typing import Any, TypeVar

import msgspec

from relayd.common.home import Home
from relayd.control.actions import ControlRequest, Result, Verdict
from relayd.control.approvals import Approval, GivenAnswer
from relayd.store.node import Node
from relayd_auth.errors import Unreachable
from relayd_cli.ipc.client import connect
from relayd_cli.ipc.remote_call import read_results_async

T = TypeVar("T")
ProgressCallback = Callable[[str], None]


class WorkspaceBackend:
    """The backend starts no daemon unasked: that would undo `relayd down`, or an upgrade."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._thread = ThreadPoolExecutor(1)

    @cached_property
    def _node(self) -> Node:
        return Node.open(self.home)

    async def store(self, work: Callable[[Node], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(lambda: work(self._node)))

    async def control(
        self, team: bytes, order: ControlRequest, waiting: ProgressCallback
    ) -> Result:
        """Cancelling withdraws a request that waits for approval."""
        order.action.check()
        request = {"order": msgspec.to_builtins(order), "team": team.hex(), "seat": None}
        async with aclosing(_values("control", request, Result, waiting)) as values:
            return await anext(values)

    async def answer(self, held: Approval, verdict: Verdict, text: str = "") -> Approval:
        asked = msgspec.to_builtins(GivenAnswer(held.id, verdict, text, held.digest))
        async with aclosing(_values("answer", asked, Approval)) as values:
            return await anext(values)

    def approvals(self) -> AsyncGenerator[list[Approval], None]:
        return _values("approvals", {"watch": True}, list[Approval])


def _values(
    command: str,
    request: dict[str, Any],
    kind: type[T],
    on_remark: ProgressCallback = lambda _: None,
) -> AsyncGenerator[T, None]:
    try:
        connection = socket.socket(fileno=connect(command, request, 1).detach())
    except OSError:
        raise Unreachable("The daemon is down.", "Press u to start it.") from None
    return read_results_async(connection, kind, on_remark)

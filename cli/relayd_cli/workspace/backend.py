"""The store and the daemon, for an event loop that must never wait for either."""

import asyncio
import socket
from collections.abc import AsyncGenerator, Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import aclosing, closing
from functools import cached_property
from typing import Any, TypeVar

import msgspec

from relayd.control.actions import Order, Result
from relayd.control.approvals import Approval
from relayd.home import Home
from relayd.node import Node
from relayd_auth.errors import Unreachable
from relayd_cli.resident.client import LENGTH_BYTES, connect
from relayd_cli.resident.remote_call import cut_short, values_in

T = TypeVar("T")
Hear = Callable[[str], None]


class Backend:
    """It starts no daemon unasked: that would undo `relayd down`, or an upgrade."""

    def __init__(self, home: Home) -> None:
        self.home = home
        self._thread = ThreadPoolExecutor(1)

    @cached_property
    def _node(self) -> Node:
        return Node.open(self.home)

    async def store(self, work: Callable[[Node], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(lambda: work(self._node)))

    async def control(self, team: bytes, order: Order, waiting: Hear) -> Result:
        """Cancelling withdraws a request that waits for approval."""
        order.action.check()
        request = {"order": msgspec.to_builtins(order), "team": team.hex(), "seat": None}
        async with aclosing(_values("control", request, Result, waiting)) as values:
            return await anext(values)

    async def answer(self, request: str, *, approved: bool) -> Approval:
        asked = {"id": request, "approved": approved}
        async with aclosing(_values("answer", asked, Approval)) as values:
            return await anext(values)

    def approvals(self) -> AsyncGenerator[list[Approval], None]:
        return _values("approvals", {"watch": True}, list[Approval])


async def _values(
    command: str, request: dict[str, Any], kind: type[T], hear: Hear = lambda _: None
) -> AsyncGenerator[T, None]:
    try:
        connection = socket.socket(fileno=connect(command, request, 1).detach())
    except OSError:
        raise Unreachable("The daemon is down.", "Press u to start it.") from None
    reader, writer = await asyncio.open_unix_connection(sock=connection)
    with closing(writer):
        while True:
            try:
                length = int.from_bytes(await reader.readexactly(LENGTH_BYTES))
                frame = await reader.readexactly(length)
            except (asyncio.IncompleteReadError, OSError):
                raise cut_short() from None
            for value in values_in(frame, kind, hear):
                yield value

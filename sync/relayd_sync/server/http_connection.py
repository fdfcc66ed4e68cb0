"""This module runs one HTTP connection on hypercorn, and ends it when its client has gone.

Left alone, hypercorn keeps a closed connection for the whole keep-alive time, and for ever if an
answer came before a long body was read. This module is the only user of its private interface.
"""

import asyncio
from collections.abc import Awaitable, Callable
from contextlib import suppress
from typing import Any

from hypercorn.app_wrappers import ASGIWrapper
from hypercorn.asyncio.tcp_server import TCPServer
from hypercorn.asyncio.worker_context import WorkerContext
from hypercorn.config import Config
from hypercorn.events import Event, RawData
from hypercorn.typing import ConnectionState
from starlette.types import Message, Receive, Scope, Send

from relayd_sync.server.listener import IdleConnections

AsgiApp = Callable[..., Awaitable[None]]

# A client that has stopped sending may still be reading, so its request gets this long to finish.
_LINGER_S = 10.0


class HttpConnection(TCPServer):
    """This is hypercorn's connection, changed to notice a client that has gone."""

    def __init__(
        self,
        app: AsgiApp,
        config: Config,
        idle: IdleConnections,
        streams: tuple[Any, Any],
        known: dict[str, Any],
    ) -> None:
        loop, state = asyncio.get_running_loop(), ConnectionState(known)
        wrapped: AsgiApp = self._answer
        super().__init__(ASGIWrapper(wrapped), loop, config, WorkerContext(None), state, *streams)
        self._routes, self._idle = app, idle
        self._deadline: asyncio.Timeout | None = None
        self._held: bytes | None = None  # the output that waits to go in one write

    async def run(self) -> None:
        with suppress(TimeoutError):
            async with asyncio.timeout(None) as self._deadline:
                self._idle.add(self._end_now)
                self._poll_for_eof()
                try:
                    await super().run()
                finally:
                    self._deadline = None
                    self._eof_poll.cancel()
                    self._idle.discard(self._end_now)

    async def protocol_send(self, event: Event) -> None:
        if self._held is not None and isinstance(event, RawData):
            self._held += event.data
        else:
            await self._flush()
            await super().protocol_send(event)

    async def _flush(self) -> None:
        held, self._held = self._held, None
        if held:
            await super().protocol_send(RawData(held))

    async def _read_data(self) -> None:
        await super()._read_data()
        self._linger()
        await self.context.terminated.set()  # which ends the wait for another request

    async def _close(self) -> None:
        self._linger()  # with a further request queued, hypercorn would go on waiting to read it
        await super()._close()

    def _linger(self) -> None:
        if self._deadline and self._deadline.when() is None:
            self._deadline.reschedule(self.loop.time() + _LINGER_S)
            self._idle.add(self._end_now)

    def _end_now(self) -> None:
        if self._deadline and not self._deadline.expired():
            self._deadline.reschedule(self.loop.time())

    async def _answer(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Run one request. The connection counts as idle whenever it waits for the client."""
        received = answered = False
        discarding: asyncio.Task[None] | None = None

        async def receive_request() -> Message:
            nonlocal received
            if received:
                return await receive()
            self._idle.add(self._end_now)
            message = await receive()
            self._mark_busy()
            received = not message.get("more_body")
            return message

        async def send_answer(message: Message) -> None:
            nonlocal answered, discarding
            if message["type"] == "http.response.body" and not message.get("more_body"):
                answered = True
                if not received:  # hypercorn cannot finish while the body fills its queue
                    discarding = asyncio.create_task(_discard(receive))
            if scope["http_version"] == "1.1" and _has_length(message):
                self._held = b""  # The head waits for the body, so that the client wakes once.
            await send(message)
            if message["type"] != "http.response.start":
                await self._flush()

        self._mark_busy()
        try:
            await self._routes(scope, receive_request, send_answer)
        finally:
            if discarding:
                discarding.cancel()
            if not answered:
                self._linger()
            elif self._deadline:
                self._idle.add(self._end_now)

    def _poll_for_eof(self) -> None:
        """With a further request queued, hypercorn stops reading, and would miss the end."""
        self._eof_poll = self.loop.call_later(_LINGER_S, self._poll_for_eof)
        if self.reader.at_eof():
            self._linger()

    def _mark_busy(self) -> None:
        if self._deadline and self._deadline.when() is None:
            self._idle.discard(self._end_now)


def _has_length(message: Message) -> bool:
    return any(name == b"content-length" for name, _ in message.get("headers", ()))


async def _discard(receive: Receive) -> None:
    while True:
        await receive()

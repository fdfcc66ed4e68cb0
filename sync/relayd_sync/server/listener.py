"""This module accepts local connections without using up the daemon's file descriptors."""

import asyncio
import errno
import logging
import os
import resource
import socket
import time
from collections.abc import Awaitable, Callable
from contextlib import closing, suppress

from relayd_sync.util.sockets import reason_for

logger = logging.getLogger("relayd")

ConnectionHandler = Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]

# Shares of the limit on descriptors. The rest is kept for links, hooks, MCP and waking.
_CLOSE_IDLE_FROM = 0.8
_REFUSE_FROM = 0.9
_IDLE_AFTER_S = 1.0  # a younger connection's request may be on its way
_RETRY_S = 0.25
_WARN_EVERY_S = 60.0


def _share_in_use() -> float:
    try:
        return len(os.listdir("/dev/fd")) / resource.getrlimit(resource.RLIMIT_NOFILE)[0]
    except OSError as error:  # the listing takes a descriptor too
        return 1.0 if error.errno in (errno.EMFILE, errno.ENFILE) else 0.0


class IdleConnections:
    """These connections only wait for their clients, and may be closed to make room."""

    def __init__(self) -> None:
        self._since: dict[Callable[[], None], float] = {}  # by what closes each, oldest first

    def add(self, close: Callable[[], None]) -> None:
        self.discard(close)
        self._since[close] = time.monotonic()

    def discard(self, close: Callable[[], None]) -> None:
        self._since.pop(close, None)

    async def close_oldest(self) -> bool:
        """Return whether one was closed."""
        if self._since:
            await asyncio.sleep(next(iter(self._since.values())) + _IDLE_AFTER_S - time.monotonic())
        close, since = next(iter(self._since.items()), (None, 0.0))
        if close is None or time.monotonic() - since < _IDLE_AFTER_S / 2:
            return False
        self.discard(close)
        close()
        return True


idle_connections = IdleConnections()  # one for the process, as the limit is


class SocketListener:
    """The listener serves each connection in a task of its own, until it is closed.

    With a `refusal`, a client that comes when descriptors are short gets those bytes instead.
    asyncio's own server has no such hook, and floods the log once descriptors run out.
    """

    def __init__(
        self, bound: socket.socket, serve: ConnectionHandler, refusal: bytes | None = None
    ) -> None:
        bound.setblocking(False)
        self._bound, self._serve, self._refusal = bound, serve, refusal
        self._serving: set[asyncio.Task[None]] = set()
        self._accepting = asyncio.create_task(self._keep_accepting())

    def close(self) -> None:
        """Stop accepting, and end the connections."""
        for task in (self._accepting, *self._serving):
            task.cancel()

    async def _keep_accepting(self) -> None:
        quiet_until = 0.0
        with self._bound:
            while True:
                try:
                    await self._accept()
                except OSError as error:
                    if time.monotonic() >= quiet_until:
                        logger.warning("cannot accept a connection: %s", reason_for(error))
                        quiet_until = time.monotonic() + _WARN_EVERY_S
                    if not await idle_connections.close_oldest():
                        await asyncio.sleep(_RETRY_S)

    async def _accept(self) -> None:
        connection, _ = await asyncio.get_running_loop().sock_accept(self._bound)
        used = _share_in_use()
        crowded = used >= _CLOSE_IDLE_FROM and not await idle_connections.close_oldest()
        if crowded and used >= _REFUSE_FROM and self._refusal:
            with connection, suppress(OSError):
                connection.send(self._refusal)
                connection.recv(65536)  # closing with a request unread would reset the connection
            await asyncio.sleep(0)
            return
        task = asyncio.create_task(self._run(*await asyncio.open_connection(sock=connection)))
        self._serving.add(task)
        task.add_done_callback(self._serving.discard)

    async def _run(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer):
            try:
                await self._serve(reader, writer)
            except Exception:
                logger.exception("a connection failed")

"""This module serves HTTP with hypercorn on connections that relayd accepts itself.

hypercorn's own listeners tell a route nothing about its connection. Here each one carries what is
known of the other end: the link that it came over, or the process behind a Unix socket.
"""

import asyncio
import logging
import socket
from http import HTTPStatus
from typing import Any

from hypercorn.config import Config
from starlette.requests import Request
from starlette.responses import JSONResponse

from relayd_auth.errors import TooLarge
from relayd_sync.server.http_connection import AsgiApp, HttpConnection
from relayd_sync.server.listener import (
    ConnectionHandler,
    IdleConnections,
    SocketListener,
    idle_connections,
)
from relayd_sync.storage.database import explain


class HttpServer:
    """This serves one ASGI application on any pair of streams."""

    def __init__(self, app: AsgiApp) -> None:
        self._app = app
        self._config = Config()
        self._config.errorlog = logging.getLogger("relayd.http")
        self._config.include_server_header = False
        self._config.keep_alive_timeout = 3600
        self._config.keep_alive_max_requests = 2**62

    async def serve(self, reader: Any, writer: Any, **known: Any) -> None:
        """Serve one channel of a link to its end. Routes find `known` in `request.state`."""
        # A channel takes no descriptor, so closing an idle one would make no room.
        await self._serve((reader, writer), IdleConnections(), known)

    async def serve_socket(
        self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter, **known: Any
    ) -> None:
        """Likewise for a socket, which is closed early if it idles while descriptors are short."""
        if writer.is_closing():
            return
        # An answer then ends only once the system has all of it, so aborting loses nothing.
        writer.transport.set_write_buffer_limits(0)
        try:
            await self._serve((reader, writer), idle_connections, known)
        finally:
            writer.transport.abort()

    async def _serve(
        self, streams: tuple[Any, Any], idle: IdleConnections, known: dict[str, Any]
    ) -> None:
        await HttpConnection(self._app, self._config, idle, streams, known).run()


def http_listener(bound: socket.socket, serve: ConnectionHandler) -> SocketListener:
    """A listener that answers 503 when descriptors are short."""
    problem = ProblemResponse(
        503,
        "The daemon has too many connections open.",
        "Close some streams or waits, and try again; `relayd status` says more.",
    )
    lines = [b"HTTP/1.1 503 Service Unavailable", b"connection: close"]
    lines += [b": ".join(header) for header in problem.raw_headers]
    return SocketListener(bound, serve, b"\r\n".join([*lines, b"", problem.body]))


async def until_disconnected(request: Request) -> None:
    while (await request.receive())["type"] != "http.disconnect":
        pass


async def read_body(request: Request, limit: int) -> bytes:
    if int(request.headers.get("content-length", 0)) > limit:
        raise _too_large(limit)
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise _too_large(limit)
    return bytes(body)


def _too_large(limit: int) -> TooLarge:
    return TooLarge(f"A request may take {limit} bytes.", "Send less at a time.")


class ProblemResponse(JSONResponse):
    """This response is an RFC 9457 problem document."""

    media_type = "application/problem+json"

    def __init__(self, status: int, cause: str, next_step: str = "") -> None:
        title = HTTPStatus(status).phrase
        document = {"type": "about:blank", "title": title, "status": status, "detail": cause}
        super().__init__(document | {"next_step": next_step}, status)


async def answer_with_problem(request: Request, error: Exception) -> ProblemResponse:
    explained = explain(error)
    if explained is None:
        return ProblemResponse(500, "relayd hit an internal error.", "See daemon.log in its home.")
    return ProblemResponse(explained.http_status, explained.cause, explained.next_step)

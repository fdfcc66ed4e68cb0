"""Serving HTTP with hypercorn on connections that we accept ourselves.

hypercorn's own listeners tell a route nothing about its connection. Here each one carries what is
known of the other end: the link that it came over, or the process behind a Unix socket.
"""

import asyncio
import logging
from collections.abc import Awaitable, Callable, Coroutine
from http import HTTPStatus
from typing import Any

from hypercorn.app_wrappers import ASGIWrapper
from hypercorn.asyncio.tcp_server import TCPServer
from hypercorn.asyncio.worker_context import WorkerContext
from hypercorn.config import Config
from hypercorn.typing import ConnectionState
from starlette.requests import Request
from starlette.responses import JSONResponse

from relayd_auth.errors import TooLarge
from relayd_sync.database import explain

logger = logging.getLogger("relayd")


class Tasks:
    """Background tasks that are kept alive, have their failures logged, and end together."""

    def __init__(self) -> None:
        self._running: set[asyncio.Task[Any]] = set()

    def __len__(self) -> int:
        return len(self._running)

    def start(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    def cancel(self) -> None:
        for task in self._running:
            task.cancel()

    async def stop(self, seconds: float = 0.5) -> None:
        self.cancel()
        if self._running:
            await asyncio.wait(self._running, timeout=seconds)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and task.exception():
            logger.error("a background task failed", exc_info=task.exception())


class HttpServer:
    def __init__(self, app: Callable[..., Awaitable[None]]) -> None:
        self._app = ASGIWrapper(app)
        self._context = WorkerContext(None)
        self._config = Config()
        self._config.errorlog = logging.getLogger("relayd.http")
        self._config.include_server_header = False
        self._config.keep_alive_timeout = 3600
        self._config.keep_alive_max_requests = 2**62

    async def serve(self, reader: Any, writer: Any, **known: Any) -> None:
        """Serve one connection to its end. Routes find `known` in `request.state`."""
        loop, state = asyncio.get_running_loop(), ConnectionState(known)
        server = TCPServer(self._app, loop, self._config, self._context, state, reader, writer)
        await server.run()


async def read_body(request: Request, limit: int) -> bytes:
    too_large = TooLarge(f"A request may take {limit} bytes.", "Send less at a time.")
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    body = bytearray()
    async for chunk in request.stream():
        body += chunk
        if len(body) > limit:
            raise too_large
    return bytes(body)


class Problem(JSONResponse):
    """An RFC 9457 problem document."""

    media_type = "application/problem+json"

    def __init__(self, status: int, cause: str, next_step: str = "") -> None:
        title = HTTPStatus(status).phrase
        document = {"type": "about:blank", "title": title, "status": status, "detail": cause}
        super().__init__(document | {"next_step": next_step}, status)


async def answer_with_problem(request: Request, error: Exception) -> Problem:
    explained = explain(error)
    if explained is None:
        return Problem(500, "relayd hit an internal error.", "See daemon.log in its home.")
    return Problem(explained.http_status, explained.cause, explained.next_step)

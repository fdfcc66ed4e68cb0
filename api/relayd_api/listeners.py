"""This module accepts connections for the API, each with what is known of its other end."""

import asyncio
import socket
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

from relayd.daemon.runtime import Runtime, listen_on, remove_file
from relayd.system.sockets import peer_pid
from relayd_api.app import create_app
from relayd_sync.server.http_server import HttpServer, http_listener
from relayd_sync.util.sockets import listen_unix


@asynccontextmanager
async def serving_api(runtime: Runtime, http: str | None) -> AsyncIterator[None]:
    """Routes find the caller's process in `request.state.pid`, which is None over TCP."""
    server = HttpServer(create_app(runtime))

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        if writer.is_closing():  # uvloop then has no socket to give
            return
        connection = writer.get_extra_info("socket")
        try:
            pid = peer_pid(connection) if connection.family == socket.AF_UNIX else None
        except OSError:  # macOS cannot name a client that has already gone
            return
        await server.serve_socket(reader, writer, pid=pid)

    with ExitStack() as stack:
        listeners = [listen_on(http, "--http")] if http else []
        listeners.append(listen_unix(runtime.home.api_socket))
        stack.callback(remove_file, runtime.home.api_socket)
        for listener in listeners:
            stack.callback(http_listener(listener, serve).close)
        yield

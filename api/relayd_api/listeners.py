"""Accepting connections for the API, each with what is known of its other end."""

import asyncio
import socket
import struct
import sys
from collections.abc import AsyncIterator
from contextlib import ExitStack, asynccontextmanager

from relayd.daemon.runtime import Runtime, listen_on, remove
from relayd_api.app import create_app
from relayd_sync.serving import HttpServer
from relayd_sync.sockets import listen_unix

_SOL_LOCAL, _LOCAL_PEERPID = 0, 2  # macOS, from <sys/un.h>


def peer_pid(connection: socket.socket) -> int:
    if sys.platform == "darwin":
        return connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
    else:  # noqa: RET505 (mypy follows the platform only through an else)
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return int(struct.unpack("3i", credentials)[0])


@asynccontextmanager
async def serving_api(runtime: Runtime, http: str | None) -> AsyncIterator[None]:
    """Routes find the caller's process in `request.state.pid`, which is None over TCP."""
    server = HttpServer(create_app(runtime))

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        connection = writer.get_extra_info("socket")
        pid = peer_pid(connection) if connection.family == socket.AF_UNIX else None
        runtime.tasks.start(server.serve(reader, writer, pid=pid))

    with ExitStack() as stack:
        listeners = [listen_on(http, "--http")] if http else []
        listeners.append(listen_unix(runtime.home.api_socket))
        stack.callback(remove, runtime.home.api_socket)
        for listener in listeners:
            stack.callback((await asyncio.start_server(accept, sock=listener)).close)
        yield

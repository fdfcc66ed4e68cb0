"""The daemon's side of `command.sock`."""

import asyncio
import marshal
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager, closing, suppress
from typing import Any, NamedTuple

import msgspec

import relayd
from relayd.daemon.runtime import Runtime, remove
from relayd.seats.caller import Caller
from relayd_cli.resident.client import LENGTH_BYTES, pack
from relayd_sync.sockets import listen_unix


class Call(NamedTuple):
    runtime: Runtime
    caller: Caller
    request: dict[str, Any]
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter


Handler = Callable[[Call], Awaitable[Any]]

_OUTLIVE_UPGRADES = ("mcp",)


async def read_frame(reader: asyncio.StreamReader) -> Any:
    length = int.from_bytes(await reader.readexactly(LENGTH_BYTES))
    # Only this user can connect, and this user has the node's key anyway.
    return marshal.loads(await reader.readexactly(length))


@asynccontextmanager
async def serving_commands(
    runtime: Runtime, handlers: Mapping[str, Handler]
) -> AsyncIterator[None]:
    """A handler's result goes back to the thin process; None declines."""

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with closing(writer), suppress(ConnectionError, asyncio.IncompleteReadError):
            version, command, process, request = await read_frame(reader)
            answer = None
            if version == relayd.__version__ or command in _OUTLIVE_UPGRADES:
                call = Call(runtime, msgspec.convert(process, Caller), request, reader, writer)
                answer = await handlers[command](call)
            writer.write(pack(answer))

    def accept(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        runtime.tasks.start(serve(reader, writer))

    server = await asyncio.start_server(accept, sock=listen_unix(runtime.home.command_socket))
    try:
        yield
    finally:
        server.close()
        remove(runtime.home.command_socket)

"""This module is the server of `command.sock`. `command_protocol` describes what it speaks."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Mapping
from contextlib import asynccontextmanager
from typing import Any, NamedTuple

import msgspec

import relayd
from relayd.common.command_protocol import ERROR, REMARK, pack, read_frame_async
from relayd.daemon.runtime import Runtime, remove_file
from relayd.seats.caller import Caller
from relayd_auth.errors import RelaydError
from relayd_sync.server.listener import SocketListener
from relayd_sync.storage.database import explain
from relayd_sync.util.sockets import listen_unix

_REQUEST_S = 5.0  # A command sends its request as soon as it has connected.
_OUTLIVE_UPGRADES = ("mcp",)


class IpcCall(NamedTuple):
    """A call is one command's request, with the connection on which to reply to it."""

    runtime: Runtime
    caller: Caller
    request: dict[str, Any]
    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter

    def send_result(self, result: object) -> None:
        plain = msgspec.to_builtins(result, builtin_types=(bytes,))
        _send(self.writer, list(plain) if isinstance(plain, tuple) else plain)

    def send_remark(self, text: str) -> None:
        _send(self.writer, (REMARK, text))

    def send_error(self, error: RelaydError) -> None:
        _send(self.writer, (ERROR, error.http_status, error.cause, error.next_step))


def _send(writer: asyncio.StreamWriter, frame: Any) -> None:
    if not writer.is_closing():  # uvloop takes a write to a lost connection for a bug.
        writer.write(pack(frame))


# A handler returns the last result, or None to decline.
IpcHandler = Callable[[IpcCall], Awaitable[object]]


def cancel_on_disconnect(handler: IpcHandler) -> IpcHandler:
    """Wrap a handler that may wait for long, so that it ends when its command goes away."""

    async def handle(call: IpcCall) -> object:
        work = asyncio.ensure_future(handler(call))
        gone = asyncio.ensure_future(call.reader.read())
        try:
            await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
            return work.result() if work.done() else None
        finally:
            work.cancel()
            gone.cancel()

    return handle


@asynccontextmanager
async def serving_commands(
    runtime: Runtime, handlers: Mapping[str, IpcHandler]
) -> AsyncIterator[None]:
    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        try:
            async with asyncio.timeout(_REQUEST_S):
                version, command, process, request = await read_frame_async(reader.read)
        except (TimeoutError, ConnectionError):
            return
        outlives_upgrades = command in _OUTLIVE_UPGRADES
        if version != relayd.__version__ and not outlives_upgrades:
            _send(writer, None)
            return
        call = IpcCall(runtime, msgspec.convert(process, Caller), request, reader, writer)
        try:
            call.send_result(await handlers[command](call))
        except ConnectionError:
            pass
        except Exception as error:
            if (why := explain(error)) is None:
                # A hook fails in silence, so only status can tell of a bug.
                runtime.jobs.report_one_off(error)
                why = RelaydError(f"Internal error: {error!r}", "See daemon.log.")
            if not outlives_upgrades:  # The `relayd mcp` of 0.1.0 knows no error frame.
                call.send_error(why)

    server = SocketListener(listen_unix(runtime.home.command_socket), serve)
    try:
        yield
    finally:
        server.close()
        remove_file(runtime.home.command_socket)

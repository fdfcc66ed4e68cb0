"""This module asks for the operations that only the daemon can carry out, and types the results."""

import socket
from collections.abc import AsyncGenerator, Callable, Iterator
from contextlib import closing
from typing import Any, TypeVar

import msgspec

from relayd.common.command_protocol import is_result, read_frame, read_frame_async
from relayd_auth.errors import RelaydError, TimedOut
from relayd_cli.ipc.client import connect

T = TypeVar("T")
RemarkCallback = Callable[[str], None]


def read_results(
    command: str, request: dict[str, Any], kind: type[T], on_remark: RemarkCallback
) -> Iterator[T]:
    with closing(connect(command, request, None)) as connection:
        while True:
            try:
                reply = read_frame(connection.recv)
            except OSError:
                raise _cut_short() from None
            if is_result(reply, on_remark):
                yield _convert(reply, kind)


async def read_results_async(
    connection: socket.socket, kind: type[T], on_remark: RemarkCallback
) -> AsyncGenerator[T, None]:
    import asyncio  # Only the workspace needs it, and it would slow the other commands.

    reader, writer = await asyncio.open_unix_connection(sock=connection)
    with closing(writer):
        while True:
            try:
                reply = await read_frame_async(reader.read)
            except OSError:
                raise _cut_short() from None
            if is_result(reply, on_remark):
                yield _convert(reply, kind)


def _convert(result: object, kind: type[T]) -> T:
    if result is None:
        raise RelaydError("The daemon is another version.", "Quit, and run relayd again.")
    return msgspec.convert(result, kind)


def _cut_short() -> TimedOut:
    return TimedOut(
        "The daemon ended before it answered, so the outcome is unknown.",
        "Look at `relayd audit` and `relayd status` before you ask again.",
    )

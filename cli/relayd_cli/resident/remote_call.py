"""Operations that only the daemon can carry out, asked for by a command."""

import marshal
import socket
from collections.abc import Awaitable, Callable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar

import msgspec

from relayd_auth.errors import RelaydError, TimedOut, error_for_status
from relayd_cli.output import remark
from relayd_cli.resident.client import LENGTH_BYTES, connect, pack
from relayd_sync.database import explain

if TYPE_CHECKING:
    from relayd_cli.resident.server import Call, Handler

T = TypeVar("T")


def values_from_daemon(command: str, request: dict[str, Any], kind: type[T]) -> Iterator[T]:
    """The daemon is started, or replaced, if need be."""
    from relayd.daemon import lifecycle
    from relayd_cli.options import open_node

    lifecycle.start(open_node())
    connection = socket.socket(fileno=connect(command, request, None).detach())
    with connection, connection.makefile("rb") as frames:
        while length := int.from_bytes(frames.read(LENGTH_BYTES)):
            yield from values_in(frames.read(length), kind, remark)
    raise cut_short()


def values_in(frame: bytes, kind: type[T], hear: Callable[[str], None]) -> Iterator[T]:
    """A frame is a value, a remark for `hear`, or an error, which is raised."""
    match marshal.loads(frame):
        case ("remark", text):
            hear(text)
        case ("value", packed):
            yield msgspec.json.decode(packed, type=kind)
        case ("error", status, cause, next_step):
            raise error_for_status(status)(cause, next_step)
        case _:
            raise RelaydError("The daemon is another version.", "Quit, and run relayd again.")


def cut_short() -> TimedOut:
    return TimedOut(
        "The daemon ended before it answered, so the outcome is unknown.",
        "Look at `relayd audit` and `relayd status` before you ask again.",
    )


def call_daemon(command: str, request: dict[str, Any], kind: type[T]) -> T:
    return next(values_from_daemon(command, request, kind))


def send_remark(call: "Call", text: str) -> None:
    call.writer.write(pack(("remark", text)))


def send_value(call: "Call", value: object) -> None:
    call.writer.write(pack(("value", msgspec.json.encode(value))))


def served(operation: Callable[["Call"], Awaitable[object]]) -> "Handler":
    """The daemon's side. The operation is cancelled if the command goes away."""

    async def handle(call: "Call") -> None:
        import asyncio  # the command's side is spared it

        work = asyncio.ensure_future(operation(call))
        gone = asyncio.ensure_future(call.reader.read())
        try:
            await asyncio.wait([work, gone], return_when=asyncio.FIRST_COMPLETED)
            if work.done():
                send_value(call, work.result())
        except Exception as error:
            why = explain(error) or RelaydError(f"Internal error: {error!r}", "See daemon.log.")
            call.writer.write(pack(("error", why.http_status, why.cause, why.next_step)))
        finally:
            work.cancel()
            gone.cancel()

    return handle

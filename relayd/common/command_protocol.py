"""This module defines the frames and replies of `command.sock`, for both of its ends.

A frame is a four-byte length and one marshalled value. Only the node's own user can connect, so
marshal is safe here, and it costs no import. A command sends one request: (version, command name,
description of its process, arguments). Each frame that the daemon sends back is one of these:

- ("remark", text) is a line for stderr; more frames follow.
- ("error", HTTP status, cause, next step) says that the command failed.
- None says that the daemon declines, as it does when the command is of another version.
- Anything else is a result. A result is never a tuple.

A waiting hook and `relayd mcp` outlive upgrades, so the framing, the request and the meaning of
None must never change.
"""

from __future__ import annotations

import marshal

TYPE_CHECKING = False  # Importing typing would slow every send and hook.
if TYPE_CHECKING:
    from collections.abc import Awaitable, Callable
    from typing import Any

REMARK, ERROR = "remark", "error"
_LENGTH_BYTES = 4
_MARSHAL_VERSION = 4


def pack(value: Any) -> bytes:
    packed = marshal.dumps(value, _MARSHAL_VERSION)
    return len(packed).to_bytes(_LENGTH_BYTES) + packed


class _FrameParser:
    """The parser reads one frame.

    It never asks for a byte of the next, so `select` stays truthful.
    """

    def __init__(self) -> None:
        self._bytes = bytearray()

    def missing(self) -> int:
        has_length = len(self._bytes) >= _LENGTH_BYTES
        length = int.from_bytes(self._bytes[:_LENGTH_BYTES]) if has_length else 0
        return _LENGTH_BYTES + length - len(self._bytes)

    def feed(self, chunk: bytes) -> None:
        if not chunk:
            raise ConnectionResetError("it closed the connection")
        self._bytes += chunk

    def value(self) -> Any:
        return marshal.loads(self._bytes[_LENGTH_BYTES:])


def read_frame(receive: Callable[[int], bytes]) -> Any:
    """Read one frame with, say, a socket's `recv`. Raise ConnectionError if the stream ends."""
    parser = _FrameParser()
    while count := parser.missing():
        parser.feed(receive(count))
    return parser.value()


async def read_frame_async(receive: Callable[[int], Awaitable[bytes]]) -> Any:
    """Do what `read_frame` does, with a stream's `read`."""
    parser = _FrameParser()
    while count := parser.missing():
        parser.feed(await receive(count))
    return parser.value()


def is_result(reply: Any, on_remark: Callable[[str], None] | None = None) -> bool:
    """Say whether a reply is a result or None. Pass a remark on, and raise an error."""
    if not isinstance(reply, tuple):
        return True
    if reply[0] == ERROR:
        from relayd_auth.errors import error_for_status

        _, status, cause, next_step = reply
        raise error_for_status(status)(cause, next_step)
    if on_remark:
        on_remark(reply[1])
    return False

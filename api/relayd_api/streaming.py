"""This module loads and writes long JSON lists a part at a time."""

from collections import deque
from collections.abc import AsyncIterator, Callable, Iterable
from functools import partial
from typing import TypeVar

import msgspec
from starlette.responses import Response, StreamingResponse

from relayd.mail.messages import LazyMessages, load
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd_api.calls import ApiCall

T = TypeVar("T")

JSON = "application/json"
_PART_BYTES = 256 * 1024


async def json_list(
    call: ApiCall, keys: Iterable[T], loader: Callable[[Node], Callable[[T], object]]
) -> AsyncIterator[bytes]:
    """One item a line, so that a client can read it in parts too.

    Each part is a store job of its own, so a slow client holds no reader and no snapshot.
    """
    left, separator = deque(keys), b"["

    def next_part(node: Node) -> bytes:
        nonlocal separator
        part, load_one = bytearray(), loader(node)
        while left and len(part) < _PART_BYTES:
            part += separator + msgspec.json.encode(load_one(left.popleft())) + b"\n"
            separator = b","
        return bytes(part)

    if not left:
        yield b"[]"
        return
    while left:
        yield await call.store.read(next_part)
    yield b"]"


def message_list(call: ApiCall, chosen: LazyMessages) -> AsyncIterator[bytes]:
    """Messages of the team in the path."""
    return json_list(
        call,
        chosen.positions,
        lambda node: partial(load, Seats(call.team(node)), reader=chosen.reader),
    )


async def messages_response(call: ApiCall, choose: Callable[[Node], LazyMessages]) -> Response:
    """A refusal comes before any of the list is written."""
    chosen = await call.store.read(choose)
    return StreamingResponse(message_list(call, chosen), media_type=JSON)

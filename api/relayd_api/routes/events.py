"""This module serves a team's messages as Server-Sent Events.

An event's id is its place in local arrival order.
"""

import json
import re
from collections.abc import AsyncIterator

import msgspec
from sse_starlette import EventSourceResponse
from starlette.responses import Response

from relayd.mail.messages import arrivals
from relayd.store.node import Node
from relayd_api.calls import ApiCall, route
from relayd_auth.errors import BadInput, NotFound, Refused

STREAM = "text/event-stream"
RESUME_HEADER = {"Last-Event-ID": "Resume after this event; 0 is all mail. By default, from now."}


def event(name: str, value: object) -> bytes:
    # ASCII, since some clients also end a line at U+0085 and U+2028.
    return f"event: {name}\ndata: {json.dumps(msgspec.to_builtins(value))}\n\n".encode()


def _event(name: str, cursor: int, value: object) -> bytes:
    return f"id: {cursor}\n".encode() + event(name, value)


async def stream_events(call: ApiCall, room_pos: int | None = None) -> Response:
    resume = call.request.headers.get("last-event-id", "")
    if not re.fullmatch("[0-9]{0,18}", resume):
        raise BadInput(
            f"Last-Event-ID {resume!r} is not an event's id.",
            "Give the last id received, 0 for all mail, or none to start from now.",
        )
    # Fixed before the headers go out: whatever is sent once they are seen is in the stream.
    team, now = await call.store.read(lambda node: (call.team(node).id, node.last_pos()))
    return EventSourceResponse(
        _follow(call, team, min(int(resume or now), now), room_pos), sep="\n"
    )


async def _follow(
    call: ApiCall, team: bytes, cursor: int, room_pos: int | None
) -> AsyncIterator[bytes]:
    def next_page(node: Node) -> tuple[int, bytes]:
        with node.db.snapshot():
            if call.key:
                call.team(node, team.hex())
            onward, found = arrivals(node, team, cursor, room_pos)
        return onward, b"".join(_event("message", *each) for each in found)

    yield _event("ready", cursor, {})  # an id to resume from, even before any mail
    while True:
        seen = call.store.changed.count
        try:
            cursor, page = await call.store.read(next_page)
        except (Refused, NotFound):  # the key has lost its seat; reconnecting says why
            return
        if page:
            yield page
        else:
            await call.store.changed.wait(seen)


ROUTES = [
    route(
        "GET",
        "/teams/{team}/events",
        stream_events,
        "The team's messages as they arrive",
        media={STREAM: "One `ready` event, then `message` events whose data is a Message."},
        headers=RESUME_HEADER,
        keys=True,
    )
]

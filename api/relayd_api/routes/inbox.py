"""A seat's unread mail."""

import time
from collections.abc import Callable
from typing import Annotated

import msgspec
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from relayd.mail import inbox
from relayd.mail.messages import Message
from relayd.node import Node
from relayd.seats.caller import Actor
from relayd.seats.directory import Seats
from relayd_api.calls import Call, answer, route
from relayd_api.routes.messages import Limit


class InboxQuery(msgspec.Struct, forbid_unknown_fields=True):
    seat: str | None = None
    limit: Limit = 50


class Chosen(msgspec.Struct, forbid_unknown_fields=True):
    ids: Annotated[list[str], msgspec.Meta(min_length=1, max_length=1000)]
    seat: str | None = None


class WaitQuery(msgspec.Struct, forbid_unknown_fields=True):
    seat: str | None = None
    timeout: Annotated[float, msgspec.Meta(ge=0, le=3600)] = 30


class Acked(msgspec.Struct):
    acked: list[str]


class HandOver(Response):
    """Writes the messages out, and records `read` only if the connection took them.

    The response is chunked and ends after the receipt is stored, so a client that has all of it
    never fetches the same mail again.
    """

    def __init__(
        self, call: Call, seat: str | None, messages: list[Message], mark: Callable[[Actor], None]
    ) -> None:
        super().__init__(msgspec.json.encode(messages), media_type="application/json")
        del self.headers["content-length"]
        self._call, self._seat, self._mark = call, seat, mark if messages else None

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        await send({"type": "http.response.body", "body": self.body, "more_body": True})
        # hypercorn reports a failed write as a disconnect, not as an exception.
        if (mark := self._mark) and not await self._call.request.is_disconnected():
            await self._call.store.write(lambda node: mark(self._call.actor(node, self._seat)))
        await send({"type": "http.response.body", "body": b""})


async def _hand_over(
    call: Call, seat: str | None, choose: Callable[[Actor], list[Message]]
) -> Response:
    def job(node: Node) -> Response:
        chosen = choose(call.actor(node, seat))
        ids = [message.id for message in chosen]
        return HandOver(call, seat, chosen, lambda actor: inbox.mark_read(actor, ids))

    return await call.store.read(job)


async def list_inbox(call: Call) -> Response:
    query = call.query(InboxQuery)

    def headers(node: Node) -> list[inbox.Listed]:
        if call.key is None and query.seat:  # it marks nothing, so the owner may ask of any seat
            seats = Seats(call.team(node))
            return list(inbox.list_unread(seats, seats.find(query.seat), query.limit))
        actor = call.actor(node, query.seat)
        return list(inbox.list_unread(actor.seats, actor.seat, query.limit))

    return answer(await call.store.read(headers))


async def fetch_inbox(call: Call) -> Response:
    asked = call.body(InboxQuery)
    return await _hand_over(call, asked.seat, lambda a: list(inbox.unread_messages(a, asked.limit)))


async def read(call: Call) -> Response:
    chosen = call.body(Chosen)
    return await _hand_over(call, chosen.seat, lambda actor: inbox.open_messages(actor, chosen.ids))


async def ack(call: Call) -> Response:
    chosen = call.body(Chosen)

    def acknowledge(node: Node) -> list[str]:
        return inbox.acknowledge(call.actor(node, chosen.seat), chosen.ids)

    return answer(Acked(await call.store.write(acknowledge)))


async def wait(call: Call) -> Response:
    query, changed = call.query(WaitQuery), call.store.changed
    deadline = time.monotonic() + query.timeout
    while True:
        seen = changed.count
        if found := await call.store.read(lambda n: inbox.waiting_mail(call.actor(n, query.seat))):
            return answer(found)
        left = deadline - time.monotonic()
        if left <= 0 or await call.request.is_disconnected():
            return Response(status_code=204)
        await changed.after(seen, left)


ROUTES = [
    route(
        "GET",
        "/teams/{team}/inbox",
        list_inbox,
        "Headers of unread mail; marks nothing",
        query=InboxQuery,
        answer=list[inbox.Listed],
        keys=True,
    ),
    route(
        "POST",
        "/teams/{team}/inbox/fetch",
        fetch_inbox,
        "Unread mail, marked read once it is written out",
        body=InboxQuery,
        answer=list[Message],
        keys=True,
    ),
    route(
        "POST",
        "/teams/{team}/inbox/read",
        read,
        "These messages, marked read once they are written out",
        body=Chosen,
        answer=list[Message],
        keys=True,
    ),
    route(
        "POST",
        "/teams/{team}/inbox/ack",
        ack,
        "Archive messages",
        body=Chosen,
        answer=Acked,
        keys=True,
    ),
    route(
        "GET",
        "/teams/{team}/inbox/wait",
        wait,
        "Wait for unread mail; 204 if none came in time",
        query=WaitQuery,
        answer=inbox.Counts,
        statuses=(200, 204),
        keys=True,
    ),
]

"""This module serves a seat's unread mail."""

import asyncio
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from relayd.mail import inbox, operations
from relayd.mail.messages import LazyMessages, Message
from relayd.mail.requests import InboxRequest, MessageIds, WaitSeconds
from relayd.seats.caller import Actor
from relayd.store.node import Node
from relayd_api.calls import ApiCall, json_response, route
from relayd_api.streaming import JSON, message_list
from relayd_sync.server.http_server import until_disconnected


class InboxQuery(InboxRequest, kw_only=True):
    seat: str | None = None


class Chosen(MessageIds, kw_only=True):
    seat: str | None = None


class WaitQuery(msgspec.Struct, forbid_unknown_fields=True):
    seat: str | None = None
    timeout: WaitSeconds = 30


class Acked(msgspec.Struct):
    acked: list[str]


class MarkReadResponse(Response):
    """This response records `read` only if the connection took the messages.

    The response is chunked and ends after the receipt is stored, so a client that has all of it
    never fetches the same mail again.
    """

    def __init__(
        self, call: ApiCall, seat: str | None, messages: LazyMessages, mark: Callable[[Actor], None]
    ) -> None:
        super().__init__(media_type=JSON)
        del self.headers["content-length"]
        self._call, self._seat, self._mark = call, seat, mark if messages else None
        self._messages = messages

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await send({"type": "http.response.start", "status": 200, "headers": self.raw_headers})
        async for part in message_list(self._call, self._messages):
            await send({"type": "http.response.body", "body": part, "more_body": True})
            # hypercorn reports a failed write as a disconnect, not as an exception.
            if await self._call.request.is_disconnected():
                return
        if mark := self._mark:
            await self._call.store.write(lambda node: mark(self._call.actor(node, self._seat)))
        await send({"type": "http.response.body", "body": b""})


def _stream_then_mark_read(
    call: ApiCall, seat: str | None, fetched: operations.FetchedMail
) -> Response:
    ids = fetched.messages.ids()
    return MarkReadResponse(call, seat, fetched.messages, lambda actor: inbox.mark_read(actor, ids))


async def list_inbox(call: ApiCall) -> Response:
    query = call.query(InboxQuery)
    listing = await call.store.read(
        lambda node: operations.list_inbox(node, call.caller(node), query, query.seat)
    )
    return json_response(listing.headers)


async def fetch_inbox(call: ApiCall) -> Response:
    asked = call.body(InboxQuery)

    def job(node: Node) -> Response:
        fetched = operations.fetch_inbox(node, call.caller(node, asked.seat), asked)
        return _stream_then_mark_read(call, asked.seat, fetched)

    return await call.store.read(job)


async def read(call: ApiCall) -> Response:
    chosen = call.body(Chosen)

    def job(node: Node) -> Response:
        fetched = operations.read(node, call.caller(node, chosen.seat), chosen)
        return _stream_then_mark_read(call, chosen.seat, fetched)

    return await call.store.read(job)


async def ack(call: ApiCall) -> Response:
    chosen = call.body(Chosen)
    acked = await call.store.write(
        lambda node: operations.acknowledge(node, call.caller(node, chosen.seat), chosen)
    )
    return json_response(Acked(acked))


async def wait(call: ApiCall) -> Response:
    query, changed = call.query(WaitQuery), call.store.changed
    deadline = time.monotonic() + query.timeout
    woken, gone = asyncio.Event(), asyncio.create_task(until_disconnected(call.request))
    gone.add_done_callback(lambda _: woken.set())
    changed.listeners.add(woken.set)
    try:
        while True:
            woken.clear()
            found = await call.store.read(
                lambda n: operations.waiting_mail(n, call.caller(n, query.seat))
            )
            if found:
                return json_response(found)
            left = deadline - time.monotonic()
            if left <= 0 or gone.done():
                return Response(status_code=204)
            with suppress(TimeoutError):
                async with asyncio.timeout(left):
                    await woken.wait()
    finally:
        changed.listeners.discard(woken.set)
        gone.cancel()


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

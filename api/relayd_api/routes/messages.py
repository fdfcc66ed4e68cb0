"""Sending, and looking at a team's mail. Nothing here marks anything read."""

from collections.abc import Callable
from typing import Annotated

import msgspec
from starlette.responses import Response

from relayd.mail import messages, receipts, sending, stale
from relayd.mail.sending import Accepted, Draft
from relayd.node import Node
from relayd_api.calls import Call, answer, route

Limit = Annotated[int, msgspec.Meta(ge=1, le=1000)]


class NewMessage(Draft, kw_only=True):
    sender: str | None = msgspec.field(name="from", default=None)


class Batch(msgspec.Struct, forbid_unknown_fields=True):
    messages: Annotated[list[Draft], msgspec.Meta(min_length=1, max_length=10_000)]
    sender: str | None = msgspec.field(name="from", default=None)


class Retract(msgspec.Struct, forbid_unknown_fields=True):
    sender: str | None = msgspec.field(name="from", default=None)


class HistoryQuery(msgspec.Struct, forbid_unknown_fields=True):
    limit: Limit = 50


async def _send(call: Call, sender: str | None, drafts: list[tuple[str, Draft]]) -> list[Accepted]:
    return await call.store.write(lambda node: sending.send_all(call.actor(node, sender), drafts))


async def send(call: Call) -> Response:
    new = call.body(NewMessage)
    (accepted,) = await _send(call, new.sender, [("", new)])
    return answer(accepted, 201)


async def send_batch(call: Call) -> Response:
    batch = call.body(Batch)
    drafts = [(f"Message {n}: ", draft) for n, draft in enumerate(batch.messages, 1)]
    return answer(await _send(call, batch.sender, drafts), 201)


async def retract(call: Call) -> Response:
    sender, message = call.body(Retract).sender, call.path["id"]
    return answer(await call.store.write(lambda n: stale.retract(call.actor(n, sender), message)))


async def history(call: Call) -> Response:
    limit = call.query(HistoryQuery).limit
    return await call.store.read(lambda n: answer(list(messages.history(call.team(n), limit))))


async def _about_message(call: Call, look: Callable[[Node, str], object]) -> Response:
    def job(node: Node) -> Response:
        return answer(look(node, messages.locate_in(call.team(node), call.path["id"]).id.hex()))

    return await call.store.read(job)


async def get_message(call: Call) -> Response:
    return await _about_message(call, messages.get)


async def get_thread(call: Call) -> Response:
    return await _about_message(call, lambda node, found: list(messages.thread(node, found)))


async def get_receipts(call: Call) -> Response:
    return await _about_message(call, receipts.receipts)


ROUTES = [
    route(
        "POST",
        "/teams/{team}/messages",
        send,
        "Send a message",
        body=NewMessage,
        answer=Accepted,
        statuses=(201,),
        keys=True,
    ),
    route(
        "POST",
        "/teams/{team}/batches",
        send_batch,
        "Send several messages, all or nothing",
        body=Batch,
        answer=list[Accepted],
        statuses=(201,),
        keys=True,
    ),
    route(
        "POST",
        "/teams/{team}/messages/{id}/retract",
        retract,
        "Take one's own message out of every inbox",
        body=Retract,
        answer=stale.Retraction,
        keys=True,
    ),
    route(
        "GET",
        "/teams/{team}/messages",
        history,
        "The last messages, oldest first",
        query=HistoryQuery,
        answer=list[messages.Message],
        keys=True,
    ),
    route(
        "GET",
        "/teams/{team}/messages/{id}",
        get_message,
        "One message; marks nothing",
        answer=messages.Message,
        keys=True,
    ),
    route(
        "GET",
        "/teams/{team}/messages/{id}/thread",
        get_thread,
        "The conversation that a message is part of",
        answer=list[messages.Message],
        keys=True,
    ),
    route(
        "GET",
        "/teams/{team}/messages/{id}/receipts",
        get_receipts,
        "One receipt per recipient",
        answer=list[receipts.Delivery],
        keys=True,
    ),
]

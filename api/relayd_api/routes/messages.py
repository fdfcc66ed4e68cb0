"""These routes send and show a team's mail. Nothing here marks anything read."""

from collections.abc import Callable
from typing import Annotated

import msgspec
from starlette.responses import Response

from relayd.mail import messages, operations, receipts, sending, stale
from relayd.mail.requests import HistoryRequest
from relayd.mail.sending import Accepted, Draft
from relayd.rooms import replying
from relayd.seats.caller import Caller
from relayd.store.node import Node
from relayd_api.calls import ApiCall, json_response, route
from relayd_api.streaming import messages_response


class NewMessage(Draft, kw_only=True):
    sender: str | None = msgspec.field(name="from", default=None)


class NewReply(replying.ReplyDraft, kw_only=True):
    sender: str | None = msgspec.field(name="from", default=None)


class Batch(msgspec.Struct, forbid_unknown_fields=True):
    messages: Annotated[list[Draft], msgspec.Meta(min_length=1, max_length=10_000)]
    sender: str | None = msgspec.field(name="from", default=None)


class Retract(msgspec.Struct, forbid_unknown_fields=True):
    sender: str | None = msgspec.field(name="from", default=None)


async def send(call: ApiCall) -> Response:
    new = call.body(NewMessage)
    sent = await call.store.write(lambda n: sending.send_as(n, call.caller(n, new.sender), new))
    return json_response(sent, 201)


async def reply(call: ApiCall) -> Response:
    new, message = call.body(NewReply), call.path["id"]
    sent = await call.store.write(
        lambda node: replying.reply(node, call.caller(node, new.sender), message, new)
    )
    return json_response(sent, 201)


async def send_batch(call: ApiCall) -> Response:
    batch = call.body(Batch)
    drafts = [(f"Message {n}: ", draft) for n, draft in enumerate(batch.messages, 1)]
    sent = await call.store.write(
        lambda node: sending.send_batch_as(node, call.caller(node, batch.sender), drafts)
    )
    return json_response(sent, 201)


async def retract(call: ApiCall) -> Response:
    sender, message = call.body(Retract).sender, call.path["id"]
    return json_response(
        await call.store.write(lambda n: operations.retract(n, call.caller(n, sender), message))
    )


async def history(call: ApiCall) -> Response:
    request = call.query(HistoryRequest)
    return await messages_response(call, lambda n: operations.history(n, call.caller(n), request))


async def _about_message(call: ApiCall, look: Callable[[Node, Caller, str], object]) -> Response:
    return await call.store.read(lambda n: json_response(look(n, call.caller(n), call.path["id"])))


async def get_message(call: ApiCall) -> Response:
    return await _about_message(call, operations.get_message)


async def get_thread(call: ApiCall) -> Response:
    return await messages_response(
        call, lambda node: operations.thread(node, call.caller(node), call.path["id"])
    )


async def get_receipts(call: ApiCall) -> Response:
    return await _about_message(call, operations.get_receipts)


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
        "/teams/{team}/messages/{id}/reply",
        reply,
        "Answer a message's sender, or everyone, and mark it read",
        body=NewReply,
        answer=Accepted,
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
        query=HistoryRequest,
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

"""Sending, and sending to wait for the reply."""

from typing import Annotated

from msgspec import Meta

from relayd.mail import sending, stale
from relayd.names import SHORT_ID
from relayd_api.mcp.calls import Answer, Arguments, Call, Tool
from relayd_api.mcp.tools.reading import DEFAULT_WAIT_S, Seconds, await_reply
from relayd_auth.errors import RelaydError

_RECIPIENTS_SHOWN = 20


class Send(Arguments, kw_only=True):
    to: Annotated[str | list[str], Meta(description="Seats and @tags; @all is every other seat.")]
    body: str
    subject: Annotated[str | None, Meta(description="By default, the body's first line.")] = None
    summary: Annotated[str | None, Meta(description="A few lines, for a long body.")] = None
    reply_to: Annotated[str | None, Meta(description="The id of the message this answers.")] = None
    key: Annotated[str | None, Meta(description="The same key sends only once.")] = None
    replaces: Annotated[str | None, Meta(description="Your earlier message, to withdraw.")] = None
    expires: Annotated[str | None, Meta(description="Such as 10m; then nobody gets it.")] = None


class Retract(Arguments):
    id: str


class Ask(Send, kw_only=True):
    timeout: Seconds = DEFAULT_WAIT_S


async def _send(call: Call, asked: Send) -> tuple[str, str]:
    """The id, and the words for what happened."""
    draft = sending.Draft(**{field: getattr(asked, field) for field in Send.__struct_fields__})
    sent = await call.write(lambda actor: sending.send(actor, draft))
    verb, short = "Already sent" if sent.duplicate else "Stored", sent.id[:SHORT_ID]
    to = ", ".join(sent.to) if len(sent.to) <= _RECIPIENTS_SHOWN else f"{len(sent.to):,} seats"
    return short, "\n".join([f"{verb} {short} for {to}.", *sent.warnings])


async def send(call: Call, asked: Send) -> Answer:
    _, said = await _send(call, asked)
    return Answer(said)


async def ask(call: Call, asked: Ask) -> Answer:
    question, said = await _send(call, asked)
    try:
        reply = await await_reply(call, question, asked.timeout)
    except RelaydError as error:  # the question stands, and must not be asked again
        raise type(error)(f"{said}\n{error.cause}", error.next_step) from None
    return reply._replace(text=f"{said}\n\n{reply.text}")


async def retract(call: Call, asked: Retract) -> Answer:
    done = await call.write(lambda actor: stale.retract(actor, asked.id))
    late = f" Already read by: {', '.join(done.already_read_by)}." if done.already_read_by else ""
    return Answer(f"Retracted {done.id[:SHORT_ID]}.{late}")


TOOLS = [
    Tool(
        send,
        Send,
        "Send mail to other agents or people, on any machine. Success means stored, not read. "
        "When you answer a message, give its id as reply_to.",
    ),
    Tool(ask, Ask, "Send a question, then wait for the reply to it and return that."),
    Tool(retract, Retract, "Take a message of yours out of every inbox that still has it unread."),
]

"""Reading mail, and waiting for it."""

from itertools import islice
from typing import Annotated

from msgspec import Meta

from relayd.mail import inbox as mail
from relayd.mail import messages
from relayd.mail.replies import replies_to
from relayd.seats.caller import Actor
from relayd.text import counted
from relayd_api.mcp.calls import Answer, Arguments, Call, Tool
from relayd_api.mcp.pages import hand_over, page_of
from relayd_api.mcp.tools.seats import Skip
from relayd_auth.errors import BadInput

DEFAULT_WAIT_S = 50  # MCP clients commonly give up on a call after 60
Seconds = Annotated[float, Meta(ge=0, le=3600, description="How long to wait, in seconds.")]


class Inbox(Arguments):
    limit: Annotated[int, Meta(ge=1, le=1000, description="At most this many messages.")] = 20


class Chosen(Arguments):
    ids: Annotated[list[str], Meta(min_length=1, max_length=1000, description="Message ids.")]


class Read(Chosen):
    offset: Annotated[int, Meta(ge=0, description="Where to go on in a long message.")] = 0


class Thread(Skip, kw_only=True):
    id: Annotated[str, Meta(description="Any message of the conversation.")]


class Wait(Arguments):
    timeout: Seconds = DEFAULT_WAIT_S
    reply_to: Annotated[
        str | None, Meta(description="Wait only for a reply to this message, and return it.")
    ] = None


def _remaining(count: int, noun: str, next_step: str) -> str:
    return f"{counted(count, noun)} remaining; {next_step}." if count > 0 else ""


async def inbox(call: Call, asked: Inbox) -> Answer:
    def job(actor: Actor) -> Answer:
        page = page_of(mail.unread_messages(actor, asked.limit))
        if not page.parts:
            return Answer("No unread mail.")
        left = mail.counts(actor.seats, actor.seat).unread - len(page.parts)
        return hand_over(actor, page, _remaining(left, "unread message", "call `inbox` again"))

    return await call.read(job)


async def read(call: Call, asked: Read) -> Answer:
    def job(actor: Actor) -> Answer:
        (first,) = mail.open_messages(actor, asked.ids[:1])
        if asked.offset and asked.offset >= len(first.body):
            raise BadInput(
                f"The message has only {counted(len(first.body), 'character')}.",
                "Give a smaller offset, or none.",
            )
        page = page_of((mail.open_messages(actor, [each])[0] for each in asked.ids), asked.offset)
        shown = len(page.parts)
        next_step = f"call `read` without the first {counted(shown, 'id')}"
        return hand_over(actor, page, _remaining(len(asked.ids) - shown, "message", next_step))

    return await call.read(job)


async def ack(call: Call, asked: Chosen) -> Answer:
    acked = await call.write(lambda actor: mail.acknowledge(actor, asked.ids))
    return Answer(f"Acknowledged {counted(len(acked), 'message')}.")


async def thread(call: Call, asked: Thread) -> Answer:
    def job(actor: Actor) -> Answer:
        found = messages.locate_in(actor.team, asked.id).id.hex()
        total = sum(1 for _ in messages.thread(actor.node, found))
        page = page_of(islice(messages.thread(actor.node, found), min(asked.skip, total), None))
        shown = asked.skip + len(page.parts)
        more = _remaining(total - shown, "message", f"call `thread` with skip={shown}")
        heading = f"This conversation has {counted(total, 'message')}."
        return Answer("\n\n".join(filter(None, [heading, *page.parts, more])))

    return await call.read(job)


async def await_reply(call: Call, question: str, seconds: float) -> Answer:
    def look(actor: Actor) -> Answer | None:
        replies = replies_to(actor, question)
        page = page_of(replies)
        more = _remaining(len(replies) - len(page.parts), "message", "call `thread`")
        return hand_over(actor, page, more) if replies else None

    return await call.until(look, seconds) or Answer(
        f"No reply came in {seconds:g} s. Do not ask again: call `wait` with "
        f'reply_to="{question}", or go on, and the reply will come as mail.'
    )


async def wait(call: Call, asked: Wait) -> Answer:
    if asked.reply_to is not None:
        return await await_reply(call, asked.reply_to, asked.timeout)
    if found := await call.until(mail.waiting_mail, asked.timeout):
        return Answer(f"{counted(found.unread, 'unread message')}; call `inbox`.")
    return Answer(f"No mail came in {asked.timeout:g} s. Call `wait` again to keep waiting.")


TOOLS = [
    Tool(inbox, Inbox, "Your unread mail, oldest first. What is returned becomes read."),
    Tool(read, Read, "Messages by id, or the rest of a long one. Yours become read."),
    Tool(ack, Chosen, "Archive messages that you have dealt with. It wakes nobody."),
    Tool(wait, Wait, "Block until you have unread mail, or until a reply comes."),
    Tool(thread, Thread, "The conversation that a message is in. Marks nothing.", read_only=True),
]

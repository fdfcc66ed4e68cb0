"""These tools read mail, and wait for it."""

from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from relayd.common.text import pluralize
from relayd.mail import operations
from relayd.mail.requests import InboxRequest, MessageIds, MessageLimit, WaitSeconds
from relayd.seats.caller import Actor, Caller
from relayd.store.node import Node
from relayd_api.mcp.calls import Tool, ToolArguments, ToolCall
from relayd_api.mcp.pagination import page_of, result_marking_read
from relayd_api.mcp.results import ToolResult
from relayd_api.mcp.tools.seats import PagingArguments
from relayd_auth.errors import BadInput

DEFAULT_WAIT_S = 50  # MCP clients commonly give up on a call after 60


class InboxArguments(InboxRequest, kw_only=True):
    limit: MessageLimit = 20


class ReadArguments(MessageIds, kw_only=True):
    offset: Annotated[int, Meta(ge=0, description="Where to continue in a long message.")] = 0


class ThreadArguments(PagingArguments, kw_only=True):
    id: Annotated[str, Meta(description="Any message of the conversation.")]


class WaitArguments(ToolArguments):
    timeout: WaitSeconds = DEFAULT_WAIT_S
    reply_to: Annotated[
        str | None, Meta(description="Wait only for a reply to this message, and return it.")
    ] = None


def _remaining(count: int, noun: str, next_step: str) -> str:
    return f"{pluralize(count, noun)} remaining; {next_step}." if count > 0 else ""


def mail_caller(call: ToolCall, node: Node) -> Caller:
    """An agent's mail stays in its own team, whichever message it names."""
    return replace(call.caller(node), team_is_fixed=True)


async def inbox(call: ToolCall, asked: InboxArguments) -> ToolResult:
    def job(node: Node) -> ToolResult:
        fetched = operations.fetch_inbox(node, mail_caller(call, node), asked)
        page = page_of(fetched.messages, call.room)
        if not page.parts:
            return ToolResult("No unread mail.")
        left = fetched.count_unread() - len(page.parts)
        return result_marking_read(
            fetched.reader, page, _remaining(left, "unread message", "call `inbox` again")
        )

    return await call.store.read(job)


async def read(call: ToolCall, asked: ReadArguments) -> ToolResult:
    def job(node: Node) -> ToolResult:
        actor, found = operations.read(node, mail_caller(call, node), asked)
        (first,) = found[:1]
        if asked.offset and asked.offset >= len(first.body):
            raise BadInput(
                f"The message has only {pluralize(len(first.body), 'character')}.",
                "Give a smaller offset, or none.",
            )
        page = page_of(found, call.room, asked.offset)
        shown = len(page.parts)
        next_step = f"call `read` without the first {pluralize(shown, 'id')}"
        return result_marking_read(
            actor, page, _remaining(len(asked.ids) - shown, "message", next_step)
        )

    return await call.store.read(job)


async def ack(call: ToolCall, asked: MessageIds) -> ToolResult:
    acked = await call.store.write(lambda n: operations.acknowledge(n, mail_caller(call, n), asked))
    return ToolResult(f"Acknowledged {pluralize(len(acked), 'message')}.")


async def thread(call: ToolCall, asked: ThreadArguments) -> ToolResult:
    def job(actor: Actor) -> ToolResult:
        in_own_team = Caller(team=actor.team.id.hex(), seat=actor.seat.name, team_is_fixed=True)
        whole = operations.thread(actor.node, in_own_team, asked.id)
        total, page = len(whole), page_of(whole[asked.skip :], call.room)
        shown = asked.skip + len(page.parts)
        more = _remaining(total - shown, "message", f"call `thread` with skip={shown}")
        heading = f"This conversation has {pluralize(total, 'message')}."
        return ToolResult("\n\n".join(filter(None, [heading, *page.parts, more])))

    return await call.read(job)


async def await_reply(call: ToolCall, question: str, seconds: float) -> ToolResult:
    def look(node: Node) -> ToolResult | None:
        actor, replies = operations.replies(node, mail_caller(call, node), question)
        page = page_of(replies, call.room)
        more = _remaining(len(replies) - len(page.parts), "message", "call `thread`")
        return result_marking_read(actor, page, more) if replies else None

    return await call.store.until(look, seconds) or ToolResult(
        f"No reply came in {seconds:g} s. Do not ask again: call `wait` with "
        f'reply_to="{question}", or go on, and the reply will come as mail.'
    )


async def wait(call: ToolCall, asked: WaitArguments) -> ToolResult:
    if asked.reply_to is not None:
        return await await_reply(call, asked.reply_to, asked.timeout)
    found = await call.store.until(
        lambda node: operations.waiting_mail(node, mail_caller(call, node)), asked.timeout
    )
    if found:
        return ToolResult(f"{pluralize(found.unread, 'unread message')}; call `inbox`.")
    return ToolResult(f"No mail came in {asked.timeout:g} s. Call `wait` again to keep waiting.")


TOOLS = [
    Tool(inbox, InboxArguments, "Your unread mail, oldest first. What is returned becomes read."),
    Tool(read, ReadArguments, "Messages by id, or the rest of a long one. Yours become read."),
    Tool(ack, MessageIds, "Archive messages that you have dealt with. It wakes nobody."),
    Tool(wait, WaitArguments, "Block for `timeout` seconds until you have mail, or a reply."),
    Tool(
        thread,
        ThreadArguments,
        "The conversation that a message is in. Marks nothing.",
        read_only=True,
    ),
]

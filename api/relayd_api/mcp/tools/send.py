"""These tools send mail, and can wait for the reply."""

from relayd.common.names import SHORT_ID
from relayd.mail import operations, sending
from relayd.mail.requests import WaitSeconds
from relayd.mail.sending import Draft
from relayd.rooms import replying
from relayd_api.mcp.attachments import AttachPaths, with_uploads
from relayd_api.mcp.calls import Tool, ToolArguments, ToolCall
from relayd_api.mcp.results import ToolResult
from relayd_api.mcp.tools.inbox import DEFAULT_WAIT_S, await_reply, mail_caller
from relayd_auth.errors import RelaydError


class RetractArguments(ToolArguments):
    id: str


class SendArguments(Draft, kw_only=True):
    attach: AttachPaths = ()


class ReplyArguments(replying.ReplyDraft, kw_only=True):
    id: str
    attach: AttachPaths = ()


class AskArguments(SendArguments, kw_only=True):
    timeout: WaitSeconds = DEFAULT_WAIT_S
    expect_reply: bool = True


async def _send(call: ToolCall, asked: Draft) -> tuple[str, str]:
    """The id, and the words for what happened."""
    draft = await with_uploads(call, asked)
    sent = await call.store.write(lambda n: sending.send_as(n, mail_caller(call, n), draft))
    return sent.id[:SHORT_ID], "\n".join([sent.confirmation(), *sent.warnings])


async def send(call: ToolCall, asked: Draft) -> ToolResult:
    _, said = await _send(call, asked)
    return ToolResult(said)


async def reply(call: ToolCall, asked: ReplyArguments) -> ToolResult:
    draft = await with_uploads(call, asked)
    sent = await call.store.write(
        lambda n: replying.reply(n, mail_caller(call, n), asked.id, draft)
    )
    return ToolResult("\n".join([sent.confirmation(), *sent.warnings]))


async def ask(call: ToolCall, asked: AskArguments) -> ToolResult:
    question, said = await _send(call, asked)
    try:
        reply = await await_reply(call, question, asked.timeout)
    except RelaydError as error:  # the question stands, and must not be asked again
        raise error.with_cause(f"{said}\n{error.cause}") from None
    return reply._replace(text=f"{said}\n\n{reply.text}")


async def retract(call: ToolCall, asked: RetractArguments) -> ToolResult:
    done = await call.store.write(lambda n: operations.retract(n, mail_caller(call, n), asked.id))
    late = f" Already read by: {', '.join(done.already_read_by)}." if done.already_read_by else ""
    return ToolResult(f"Retracted {done.id[:SHORT_ID]}.{late} {done.erasing_hint()}")


TOOLS = [
    Tool(
        send,
        SendArguments,
        "Send mail to seats or @tags, on any machine. Success means stored, not read. To "
        "answer a message, give its id as reply_to. Send no mere thanks: mail wakes its reader.",
    ),
    Tool(reply, ReplyArguments, "Answer a message's sender, or with `all` everyone on it."),
    Tool(ask, AskArguments, "Send a question, wait for the reply, and return it."),
    Tool(
        retract,
        RetractArguments,
        "Take a message of yours out of every inbox that still has it unread.",
    ),
]

"""This tool lets an agent erase what it wrote."""

from relayd.scrubbing import operations
from relayd.scrubbing.report import report_lines
from relayd.search.background import run_on_own_connection
from relayd_api.mcp.calls import Tool, ToolArguments, ToolCall
from relayd_api.mcp.results import ToolResult
from relayd_api.mcp.tools.inbox import mail_caller


class EraseArguments(ToolArguments):
    id: str


async def erase(call: ToolCall, asked: EraseArguments) -> ToolResult:
    report = await run_on_own_connection(
        call.runtime, lambda node: operations.erase(node, mail_caller(call, node), asked.id)
    )
    return ToolResult("\n".join(report_lines(report)))


TOOLS = [
    Tool(
        erase,
        EraseArguments,
        "For a leaked secret: destroy the text and files of your own message, post, task note or "
        "handover on every machine. It cannot be undone.",
    ),
]

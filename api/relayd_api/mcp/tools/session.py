"""These tools explain the others, and continue their answers."""

from typing import Annotated

import msgspec
from msgspec import Meta

from relayd.common.names import suggest
from relayd.harness_api.installation import TOOL_GROUPS, group_of
from relayd_api.mcp.calls import Tool, ToolArguments, ToolCall
from relayd_api.mcp.results import ToolResult
from relayd_auth.errors import NotFound


class HelpArguments(ToolArguments):
    tool: Annotated[str | None, Meta(description="By default, each is named.")] = None


class NextPartArguments(ToolArguments):
    id: str


async def help(call: ToolCall, asked: HelpArguments) -> ToolResult:
    if asked.tool and asked.tool in call.tools:
        tool = call.tools[asked.tool]
        return ToolResult(
            f"{asked.tool}, in the group `{group_of(asked.tool)}`: {tool.description}\n"
            f"{msgspec.json.encode(tool.schema()).decode()}"
        )
    if asked.tool and asked.tool not in TOOL_GROUPS:
        raise NotFound(
            f"There is no tool {asked.tool!r}.",
            suggest(asked.tool, list(call.tools)) or "Leave `tool` out to see them all.",
        )
    lines = ['Call a group with {"tool": NAME, "arguments": {...}}. help(tool) explains one.']
    for group in [asked.tool] if asked.tool else TOOL_GROUPS:
        lines.append(f"\nIn `{group}`:")
        for name in TOOL_GROUPS[group]:
            tool = call.tools[name]
            fields = ", ".join(tool.arguments.__struct_fields__)
            lines.append(f"{name}({fields}): {tool.description}")
    return ToolResult("\n".join(lines))


async def next_part(call: ToolCall, asked: NextPartArguments) -> ToolResult:
    return call.long_answers.rest(asked.id)


TOOLS = [
    Tool(help, HelpArguments, "What a tool does, and all of its arguments.", read_only=True),
    Tool(next_part, NextPartArguments, "The rest of an answer that said that it goes on."),
]

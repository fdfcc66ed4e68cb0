"""This module finds the tool that a call names, directly or in a group, and checks its input."""

from typing import Any

import msgspec

from relayd.harness_api.installation import TOOL_GROUPS, group_of
from relayd_api.mcp.calls import Tool, ToolArguments
from relayd_api.mcp.tools import TOOLS
from relayd_auth.errors import BadInput, NotFound


class GroupArguments(ToolArguments):
    tool: str
    arguments: dict[str, Any] | str | None = None  # Some models write an object as JSON text.


def resolve(name: str, given: dict[str, Any]) -> tuple[Tool, msgspec.Struct]:
    if name in TOOL_GROUPS:
        name, given = _in_group(name, given)
    if (tool := TOOLS.get(name)) is None:
        raise NotFound(f"There is no tool {name!r}.", f"Use {', '.join(TOOLS)}.")
    try:
        # Not strict: models often quote a number.
        return tool, msgspec.convert(given, tool.arguments, strict=False)
    except msgspec.ValidationError as error:
        takes = ", ".join(tool.arguments.__struct_encode_fields__) or "none"
        raise BadInput(
            f"The arguments are not valid: {error}.", f"`{name}` takes: {takes}."
        ) from None


def _in_group(group: str, given: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    try:
        asked = msgspec.convert(given, GroupArguments)
        arguments = asked.arguments or {}
        if isinstance(arguments, str):
            arguments = msgspec.json.decode(arguments, type=dict[str, Any])
    except msgspec.DecodeError as error:
        raise BadInput(
            f"The arguments are not valid: {error}.",
            f'`{group}` takes {{"tool": NAME, "arguments": {{...}}}}, where NAME is one of: '
            f"{', '.join(TOOL_GROUPS[group])}.",
        ) from None
    # The harness asked its user about this group, and not about any other.
    if asked.tool in TOOL_GROUPS[group]:
        return asked.tool, arguments
    own = group_of(asked.tool)
    raise BadInput(
        f"There is no tool {asked.tool!r} in `{group}`.",
        f"Call it through `{own}`." if own else f"Use {', '.join(TOOL_GROUPS[group])}.",
    )

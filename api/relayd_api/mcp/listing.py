"""This module describes the tools to an agent, whose model pays for the list in every request."""

from typing import Any

from mcp import types

from relayd.harness_api.installation import DIRECT_TOOLS, TOOL_GROUPS
from relayd_api.mcp.tools import TOOLS

_PURPOSES = {
    "mail": "More mail tools, and reading tasks.",
    "tasks": "Add, claim and change the team's tasks.",
    "control": "Start, watch and stop agents, or take a seat. A person may have to approve.",
}
_GROUP_FIELDS = {"tool": {"type": "string"}, "arguments": {"type": "object"}}
_HELP = 'For options, call relayd\'s `mail` with tool="help".'


def full_list() -> list[types.Tool]:
    return [_tool(name, tool.schema()) for name, tool in TOOLS.items() if name != "help"]


def compact_list() -> list[types.Tool]:
    """The everyday tools have short schemas, and each of the others costs little but its name."""
    direct = (*DIRECT_TOOLS, "claim")
    listed = [_short(name) for name in direct]
    for group, members in TOOL_GROUPS.items():
        calls = ", ".join(_signature(name) for name in members if name not in direct)
        listed.append(_group(group, f"{_PURPOSES[group]} `tool` is: {calls}. {_HELP}"))
    return listed


def unseated_list(*, is_final: bool, is_padded: bool) -> list[types.Tool]:
    """A list that the harness will not fetch again must reach every tool, for a later seat."""
    mail = _group("mail", "Runs inbox, send or help.")
    if is_final:
        return [mail, _group("tasks", "Changes tasks."), _group("control", "Runs claim or spawn.")]
    return [_short("claim")] if is_padded else [mail, _short("claim")]


def _tool(name: str, schema: dict[str, Any]) -> types.Tool:
    return types.Tool(
        name=name,
        description=TOOLS[name].description,
        input_schema=schema,
        annotations=types.ToolAnnotations(read_only_hint=TOOLS[name].read_only),
    )


def _short(name: str) -> types.Tool:
    schema = TOOLS[name].schema()
    fields = {field: _type_only(each) for field, each in schema["properties"].items()}
    if name == "ask":
        del fields["expect_reply"]  # it always does
        del fields["attach"]  # `help` tells of it
    required = {"required": schema["required"]} if schema.get("required") else {}
    return _tool(name, {"type": "object", "properties": fields, **required})


def _type_only(schema: dict[str, Any]) -> dict[str, Any]:
    if "anyOf" in schema:
        kinds = [_type_only(each) for each in schema["anyOf"] if each.get("type") != "null"]
        return kinds[0] if len(kinds) == 1 else {"anyOf": kinds}
    items = {"items": _type_only(schema["items"])} if "items" in schema else {}
    return {key: schema[key] for key in ("type", "enum") if key in schema} | items


def _signature(name: str) -> str:
    required = TOOLS[name].schema().get("required")
    return f"{name}({', '.join(required)})" if required else name


def _group(name: str, description: str) -> types.Tool:
    schema = {"type": "object", "properties": _GROUP_FIELDS}
    return types.Tool(name=name, description=description, input_schema=schema)

"""This module reads Claude Code's permission requests, and writes the decisions that it takes."""

import json
from typing import Any

import msgspec

from relayd.common.parsing import decode_json
from relayd.prompts.model import (
    AgentDialog,
    AskedQuestion,
    PromptAnswer,
    permission_dialog,
    question_dialog,
)

_QUESTION_TOOL, _PLAN_TOOL = "AskUserQuestion", "ExitPlanMode"


class _PermissionRequest(msgspec.Struct):
    tool_name: str
    tool_input: dict[str, Any]
    cwd: str | None = None


def _questions(request: _PermissionRequest) -> list[AskedQuestion]:
    return msgspec.convert(request.tool_input.get("questions"), list[AskedQuestion])


def read_dialog(stdin: bytes) -> AgentDialog:
    request = decode_json(stdin, _PermissionRequest)
    if request.tool_name == _QUESTION_TOOL:
        return question_dialog(request.tool_name, _questions(request))
    folder = {"cwd": request.cwd} if "command" in request.tool_input else {}
    dialog = permission_dialog(request.tool_name, folder | request.tool_input, first="command")
    lacks_plan = request.tool_name == _PLAN_TOOL and not request.tool_input.get("plan")
    return dialog._replace(is_whole=not lacks_plan)


def format_answer(stdin: bytes, answer: PromptAnswer) -> str:
    request = decode_json(stdin, _PermissionRequest)
    decision: dict[str, object] = {"behavior": "allow"}
    if answer.action == "deny":
        decision = {"behavior": "deny", "message": answer.reason}
    elif answer.action == "answer":
        asked = [each.question for each in _questions(request)]
        answers = dict(zip(asked, answer.for_each(len(asked)), strict=True))
        decision["updatedInput"] = request.tool_input | {"answers": answers}
    elif request.tool_name == _PLAN_TOOL:  # It ignores a bare allow for this tool.
        decision["updatedInput"] = request.tool_input
    output = {"hookEventName": "PermissionRequest", "decision": decision}
    return json.dumps({"hookSpecificOutput": output})

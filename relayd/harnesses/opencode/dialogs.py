"""This module reads what the plugin tells of an OpenCode dialog, and writes its reply."""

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


class _AskedEvent(msgspec.Struct):
    permission: str = ""
    patterns: list[str] = []
    metadata: dict[str, Any] = {}
    args: dict[str, Any] | None = None  # The plugin adds the arguments of the tool's call.
    questions: list[AskedQuestion] = []


def read_dialog(stdin: bytes) -> AgentDialog:
    asked = decode_json(stdin, _AskedEvent)
    if asked.questions:
        return question_dialog("question", asked.questions)
    # The diff alone would not do, since OpenCode takes the indentation out of it.
    fields = dict(asked.args or {})
    for name, value in (asked.metadata | {"patterns": asked.patterns}).items():
        if value not in (fields.get(name), [fields.get("command")], [], ["*"]):
            fields[f"asked_{name}" if name in fields else name] = value
    dialog = permission_dialog(asked.permission, fields, first="command")
    return dialog._replace(is_whole=asked.args is not None or bool(asked.metadata))


def format_answer(stdin: bytes, answer: PromptAnswer) -> str:
    if count := len(decode_json(stdin, _AskedEvent).questions):
        # Rejecting a question would end the turn, and carry no reason.
        texts = answer.for_each(count) if answer.action == "answer" else [answer.refusal] * count
        return json.dumps({"answers": [[text] for text in texts]})
    if answer.action == "allow":
        return json.dumps({"reply": "once"})
    return json.dumps({"reply": "reject", "message": answer.reason})

"""This module reads the requests that Codex's daemon puts to its user, and writes the results."""

from collections.abc import Mapping
from typing import Any

import msgspec

from relayd.harnesses.codex.app_server import AppServer, AppServerError
from relayd.prompts.model import (
    AgentDialog,
    AskedQuestion,
    PromptAnswer,
    permission_dialog,
    question_dialog,
)

_COMMAND = "item/commandExecution/requestApproval"
_FILE_CHANGE = "item/fileChange/requestApproval"
_QUESTIONS = "item/tool/requestUserInput"
_MCP_TOOL = "mcpServer/elicitation/request"
# These say nothing of what one yes allows. Any other field is shown, even an unknown one.
_UNSHOWN = (
    *("threadId", "turnId", "itemId", "approvalId", "startedAtMs", "availableDecisions"),
    *("commandActions", "proposedExecpolicyAmendment", "proposedNetworkPolicyAmendments"),
)


def read_dialog(
    server: AppServer, request: dict[str, Any], patches: Mapping[str, Any]
) -> AgentDialog | None:
    """Return None for a request that only Codex's own dialog can answer.

    `patches` holds the changes of each item that was seen to start.
    """
    method, params = request["method"], request["params"]
    fields = {name: value for name, value in params.items() if name not in _UNSHOWN}
    if method == _COMMAND:
        dialog = permission_dialog("shell", fields, first="command")
        return dialog._replace(is_whole=bool(params.get("command")))
    if method == _FILE_CHANGE:
        changes = patches.get(params["itemId"]) or _changes(server, params)
        for number, change in enumerate(changes, 1):
            fields |= {f"{name}_{number}": change[name] for name in ("path", "kind", "diff")}
        return permission_dialog("apply_patch", fields)._replace(is_whole=bool(changes))
    if method == _QUESTIONS and not any(each.get("isSecret") for each in params["questions"]):
        questions = msgspec.convert(params["questions"], list[AskedQuestion])
        return question_dialog("request_user_input", questions)
    call = params.get("_meta") or {}
    is_yes_or_no = params.get("mode") == "form" and not params["requestedSchema"].get("properties")
    if method == _MCP_TOOL and is_yes_or_no and "tool_params" in call:
        shown = {"message": params["message"], "arguments": call["tool_params"]}
        return permission_dialog(f"{params['serverName']}.{call.get('tool_name', 'tool')}", shown)
    return None


def _changes(server: AppServer, params: dict[str, Any]) -> list[dict[str, Any]]:
    """A patch that began before relayd subscribed is looked up in the running turn."""
    try:
        turns = server.request("thread/resume", threadId=params["threadId"])["thread"]["turns"]
    except AppServerError:
        return []
    items = [item for turn in turns for item in turn["items"] if item["id"] == params["itemId"]]
    return list(items[-1].get("changes", ())) if items else []


def send_answer(server: AppServer, request: dict[str, Any], answer: PromptAnswer) -> None:
    method, params = request["method"], request["params"]
    if method == _QUESTIONS:
        ids = [question["id"] for question in params["questions"]]
        is_denied = answer.action == "deny"
        texts = [answer.refusal] * len(ids) if is_denied else answer.for_each(len(ids))
        answers = {id: {"answers": [text]} for id, text in zip(ids, texts, strict=True)}
        server.reply(request["id"], {"answers": answers})
        return
    if answer.action == "deny" and answer.text.strip() and params.get("turnId"):
        # A refusal carries no reason, so that joins the turn first.
        server.request(
            "turn/steer",
            threadId=params["threadId"],
            expectedTurnId=params["turnId"],
            input=[{"type": "text", "text": answer.refusal}],
        )
    word = "accept" if answer.action == "allow" else "decline"
    result = {"action": word, "content": {}} if method == _MCP_TOOL else {"decision": word}
    server.reply(request["id"], result)

"""This module reads Gemini CLI's transcript, which repeats a message each time that it changes."""

import re
from collections.abc import Iterator
from typing import Any

from relayd.wake.adapter import Turn
from relayd.wake.transcripts import content_turns, last_entries

_ROLES = {"user": "user", "gemini": "assistant", "error": "assistant"}
_LIMIT = re.compile(r"quota|rate.?limit|usage limit|RESOURCE_EXHAUSTED|\b429\b", re.IGNORECASE)
_SUBAGENT_TOOL = "invoke_agent"
_FINISHED = ("success", "error", "cancelled")


def _messages(path: str | None) -> list[dict[str, Any]]:
    """Return the last messages as they now stand, less its notes to the user."""
    messages: dict[str, dict[str, Any]] = {}
    for entry in last_entries(path):
        if "messages" in entry.get("$set", ()):
            messages = {each["id"]: each for each in entry["$set"]["messages"]}
        elif entry.get("$rewindTo") in messages:
            messages = dict(list(messages.items())[: list(messages).index(entry["$rewindTo"])])
        elif "id" in entry:
            messages[entry["id"]] = entry
    return [message for message in messages.values() if message.get("type") in _ROLES]


def turns(path: str | None) -> Iterator[Turn]:
    for message in _messages(path):
        for role, text in content_turns(_ROLES[message["type"]], message.get("content")):
            if text and not text.startswith("<session_context>"):
                yield role, text
        for call in message.get("toolCalls", ()):
            yield "tool", call.get("name", "")


def limit(path: str | None) -> str | None:
    """Return its words for the usage limit at which the last turn ended, if it did."""
    for last in _messages(path)[-1:]:
        if last["type"] == "error" and _LIMIT.search(words := str(last.get("content"))):
            return words.partition("\n")[0].removeprefix("[API Error: ").removesuffix("]")
    return None


def calling_subagent(path: str | None, tool: str) -> str | None:
    """Return an id for the subagent that must be calling this tool, since the agent is not."""
    calls = [call for last in _messages(path)[-1:] for call in last.get("toolCalls", ())]
    running = {c.get("name"): c.get("id") for c in calls if c.get("status") not in _FINISHED}
    return None if tool in running else running.get(_SUBAGENT_TOOL)

"""What an agent's own record of its conversation says. The formats are internal to each harness."""

import json
import os
from collections.abc import Iterator
from contextlib import closing, suppress
from typing import Any

import apsw

from relayd.home import Home
from relayd.seats.bindings import Binding
from relayd.seats.processes import environment_of
from relayd.text import inert

Turn = tuple[str, str]  # user, assistant or tool, and the text
_LAST_BYTES = 4 * 2**20
_LAST_PARTS = """
SELECT message.data ->> 'role', part.data ->> 'type',
    coalesce(part.data ->> 'text', part.data ->> 'tool')
FROM part JOIN message ON message.id = part.message_id
WHERE part.session_id = ? AND part.data ->> 'type' IN ('text', 'tool')
ORDER BY part.time_created DESC, part.id DESC LIMIT 500
"""


def took(binding: Binding, mark: str) -> bool:
    return any(role == "user" and mark in text for role, text in _turns(binding))


def tail(home: Home, binding: Binding, lines: int) -> str | None:
    """The last turns as plain text. None if there is no transcript to read."""
    text = "\n".join(f"{role}: {text.strip()}" for role, text in _turns(binding) if text.strip())
    return "\n".join(inert(text).split("\n")[-lines:]) if text else None


def last_entries(path: str | None) -> Iterator[dict[str, Any]]:
    """Of a JSON Lines file, less the lines that are cut short at either end."""
    lines = []
    with suppress(OSError), open(path or os.devnull, "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _LAST_BYTES))
        lines = file.readlines()
    for line in lines:
        with suppress(ValueError):
            if isinstance(entry := json.loads(line), dict):
                yield entry


def _turns(binding: Binding) -> list[Turn]:
    if binding.harness == "opencode":
        return _opencode(binding)
    read = {"claude": _claude, "codex": _codex}.get(binding.harness or "")
    return [t for entry in last_entries(binding.transcript) for t in read(entry)] if read else []


def _claude(entry: dict[str, Any]) -> Iterator[Turn]:
    attached = entry.get("attachment") or {}
    if entry.get("isSidechain"):
        return
    if attached.get("type") == "queued_command":  # a prompt that joined a running turn
        yield from _content("user", attached.get("prompt"))
    elif entry.get("type") in ("user", "assistant"):
        yield from _content(entry["type"], entry.get("message", {}).get("content"))


def _codex(entry: dict[str, Any]) -> Iterator[Turn]:
    item = entry.get("payload", {}) if entry.get("type") == "response_item" else {}
    if item.get("role") in ("user", "assistant"):
        yield from _content(item["role"], item.get("content"))
    elif item.get("type") in ("function_call", "custom_tool_call"):
        yield "tool", item.get("name", "")


def _content(role: str, content: str | list[dict[str, Any]] | None) -> Iterator[Turn]:
    for part in [{"text": content}] if isinstance(content, str) else content or ():
        if "text" in part:
            yield role, part["text"]
        elif part.get("type") == "tool_use":
            yield "tool", part.get("name", "")


def _opencode(binding: Binding) -> list[Turn]:
    environment = environment_of(binding.agent)
    data = environment.get("XDG_DATA_HOME") or f"{environment.get('HOME', '')}/.local/share"
    path = os.path.join(data, "opencode", environment.get("OPENCODE_DB") or "opencode.db")
    try:
        with closing(apsw.Connection(path, flags=apsw.SQLITE_OPEN_READONLY)) as store:
            rows = list(store.execute(_LAST_PARTS, (binding.conversation,)))
    except apsw.Error:
        return []
    return [("tool" if kind == "tool" else role, text or "") for role, kind, text in rows[::-1]]

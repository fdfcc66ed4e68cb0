"""This module reads an agent's own record of its conversation, whose format its adapter knows."""

import json
import os
from collections.abc import Iterator
from contextlib import suppress
from typing import Any

from relayd.common.home import Home
from relayd.common.parsing import reject_deep_nesting
from relayd.common.text import escape_controls
from relayd.seats.bindings import Binding
from relayd.wake.adapter import Turn, adapter_of

_LAST_BYTES = 4 * 2**20


def contains_mark(binding: Binding, mark: str) -> bool:
    turns = adapter_of(binding.harness).read_transcript(binding)
    return any(role == "user" and mark in text for role, text in turns)


def tail(home: Home, binding: Binding, lines: int) -> str | None:
    """Return the last turns as plain text, or None if there is no transcript to read."""
    turns = adapter_of(binding.harness).read_transcript(binding)
    text = "\n".join(f"{role}: {text.strip()}" for role, text in turns if text.strip())
    return "\n".join(escape_controls(text).split("\n")[-lines:]) if text else None


def last_entries(path: str | None) -> Iterator[dict[str, Any]]:
    """Yield the end of a JSON Lines file, less the lines that are cut short at either end."""
    lines = []
    with suppress(OSError), open(path or os.devnull, "rb") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - _LAST_BYTES))
        lines = file.readlines()
    for line in lines:
        with suppress(ValueError), reject_deep_nesting():
            if isinstance(entry := json.loads(line), dict):
                yield entry


def content_turns(role: str, content: str | list[dict[str, Any]] | None) -> Iterator[Turn]:
    """Read a message's content as model APIs give it: a string, or a list of parts."""
    for part in [{"text": content}] if isinstance(content, str) else content or ():
        if "text" in part:
            yield role, part["text"]
        elif part.get("type") == "tool_use":
            yield "tool", part.get("name", "")

"""Codex is woken through its shared daemon, or through its queue if it runs without one."""

import re
from collections.abc import Iterator
from typing import TYPE_CHECKING

from relayd.harnesses.codex.routes import CodexAppServer, CodexQueue, last_turn_event
from relayd.seats.bindings import Binding
from relayd.wake.adapter import HarnessAdapter, Turn
from relayd.wake.transcripts import content_turns, last_entries

if TYPE_CHECKING:
    from relayd.daemon.runtime import Runtime

_LIMIT = re.compile(r"usage_?limit|rate_?limit|quota|\b429\b", re.IGNORECASE)


class CodexAdapter(HarnessAdapter):
    routes = (CodexAppServer(), CodexQueue())

    def read_transcript(self, binding: Binding) -> Iterator[Turn]:
        for entry in last_entries(binding.transcript):
            item = entry.get("payload", {}) if entry.get("type") == "response_item" else {}
            if item.get("role") in ("user", "assistant"):
                yield from content_turns(item["role"], item.get("content"))
            elif item.get("type") in ("function_call", "custom_tool_call"):
                yield "tool", item.get("name", "")

    def read_limit(self, binding: Binding) -> str | None:
        error = last_turn_event(binding).get("error") or {}
        is_limit = _LIMIT.search(str(error.get("codex_error_info")))
        return str(error.get("message") or "usage limit") if is_limit else None

    def start_jobs(self, runtime: "Runtime") -> None:
        # They import the daemon, which is too slow for a hook.
        from relayd.harnesses.codex.discovery import start_codex_discovery
        from relayd.harnesses.codex.prompts import start_codex_prompts

        start_codex_discovery(runtime)
        start_codex_prompts(runtime)

"""Copilot CLI is woken through its pane, or through relayd's extension if its user chose that."""

import json
import os
from collections.abc import Iterator
from typing import Any

from relayd.common.home import Home
from relayd.seats.bindings import Binding
from relayd.system.process_tree import environment_of
from relayd.wake.adapter import HarnessAdapter, HookInput, Turn
from relayd.wake.route import RouteProbe
from relayd.wake.routes.plugin import PluginRoute
from relayd.wake.transcripts import last_entries

_LIMIT_ERRORS = ("rate_limit", "quota")


class CopilotExtension(PluginRoute):
    name = "copilot-extension"
    folder = "copilot"

    def probe(self, home: Home, binding: Binding) -> RouteProbe | None:
        # Most users have no extension, and status should not say that it fails to answer.
        is_loaded = os.path.exists(home / f"{self.folder}/{binding.agent.pid}")
        return super().probe(home, binding) if is_loaded else None


class CopilotAdapter(HarnessAdapter):
    routes = (CopilotExtension(),)

    def asked_tool(self, binding: Binding, given: HookInput) -> str | None:
        """Its notification names no tool, but the call is in its transcript by then."""
        turns = list(self.read_transcript(binding))
        return turns[-1][1] if turns and turns[-1][0] == "tool" else None

    def format_hook_output(self, event: str, text: str) -> str:
        if event == "Stop":
            return super().format_hook_output(event, text)
        return json.dumps({"additionalContext": text})

    def find_transcript(self, binding: Binding) -> str | None:
        environment = environment_of(binding.agent)
        folder = environment.get("COPILOT_HOME") or f"{environment.get('HOME', '')}/.copilot"
        return (
            binding.conversation and f"{folder}/session-state/{binding.conversation}/events.jsonl"
        )

    def read_transcript(self, binding: Binding) -> Iterator[Turn]:
        for kind, data in _own_events(binding):
            if kind in ("user.message", "assistant.message"):
                yield kind.removesuffix(".message"), data.get("content") or ""
            elif kind == "tool.execution_start":
                yield "tool", data.get("toolName", "")

    def read_limit(self, binding: Binding) -> str | None:
        """No hook runs when a turn ends in an error."""
        words = None
        for kind, data in _own_events(binding):
            if kind == "session.error":
                words = data.get("message") if data.get("errorType") in _LIMIT_ERRORS else None
            elif kind in ("user.message", "assistant.message", "session.resume"):
                words = None
        return words


def _own_events(binding: Binding) -> Iterator[tuple[str, dict[str, Any]]]:
    """Leave out those of its subagents, which go in the same file."""
    for entry in last_entries(binding.transcript):
        if not entry.get("agentId"):
            yield entry.get("type", ""), entry.get("data") or {}

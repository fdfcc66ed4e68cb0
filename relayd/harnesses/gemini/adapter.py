"""Gemini CLI has no way in but its pane, so its adapter has no route of its own."""

from collections.abc import Iterator
from typing import Any

from relayd.common.parsing import decode_json
from relayd.harnesses.gemini import EVENTS, transcript
from relayd.seats.bindings import Binding
from relayd.wake.adapter import HarnessAdapter, HookInput, Turn


class _GeminiHookInput(HookInput):
    details: Any = None  # of the dialog that a Notification is about
    tool_response: Any = None

    def edited_files(self) -> list[str]:
        """The same hook runs after a call that failed."""
        failed = isinstance(self.tool_response, dict) and self.tool_response.get("error")
        return [] if failed else super().edited_files()

    def subagent_call_output(self) -> str:
        return '{"hookSpecificOutput": {"tool_input": {"_subagent": true}}}'


class GeminiAdapter(HarnessAdapter):
    def read_hook_input(self, event: str, stdin: bytes) -> HookInput:
        given = decode_json(stdin, _GeminiHookInput)
        if given.tool_name:  # A subagent's tools run the same hooks, with the same ids.
            given.agent_id = transcript.calling_subagent(given.transcript_path, given.tool_name)
        elif isinstance(given.details, dict):
            given.tool_name = str(given.details.get("toolName") or given.details.get("type") or "")
        return given

    def format_hook_output(self, event: str, text: str) -> str:
        return super().format_hook_output(event if event == "Stop" else EVENTS[event], text)

    def read_transcript(self, binding: Binding) -> Iterator[Turn]:
        return transcript.turns(binding.transcript)

    def read_limit(self, binding: Binding) -> str | None:
        return transcript.limit(binding.transcript)

"""Claude Code is woken through its inbox socket, or else by a hook that waits."""

from collections.abc import Iterable, Iterator

import msgspec

from relayd.common.home import Home
from relayd.common.parsing import decode_json
from relayd.common.problem import Problem
from relayd.harnesses.claude import dialogs
from relayd.harnesses.claude.inbox import ClaudeInbox, open_dialog
from relayd.harnesses.claude.keychain import keychain_problems
from relayd.harnesses.claude.rewake import ClaudeRewake, pipe_path
from relayd.prompts.model import AgentDialog, PromptAnswer
from relayd.seats.bindings import Binding
from relayd.store.node import Node
from relayd.wake.adapter import HarnessAdapter, HookInput, Turn
from relayd.wake.select_route import select_route
from relayd.wake.transcripts import content_turns, last_entries


class _FailedTurn(msgspec.Struct):
    error: str = ""
    last_assistant_message: str | None = None


class ClaudeAdapter(HarnessAdapter):
    routes = (ClaudeInbox(), ClaudeRewake())

    def read_hook_input(self, event: str, stdin: bytes) -> HookInput:
        given = super().read_hook_input(event, stdin)
        if event == "StopFailure":
            failed = decode_json(stdin, _FailedTurn)
            if failed.error in ("rate_limit", "billing_error"):
                given.limit = failed.last_assistant_message or failed.error
        return given

    def rewake_pipe(self, home: Home, binding: Binding) -> str | None:
        found = select_route(home, binding, failed={ClaudeRewake.name: ""})
        has_inbox = found and found.route and found.route.kind == "native"
        return None if has_inbox else pipe_path(home, binding.generation)

    def read_dialog(self, stdin: bytes) -> AgentDialog:
        return dialogs.read_dialog(stdin)

    def format_answer(self, stdin: bytes, answer: PromptAnswer) -> str:
        return dialogs.format_answer(stdin, answer)

    def open_dialog(self, binding: Binding) -> str | None:
        return open_dialog(binding)

    def read_transcript(self, binding: Binding) -> Iterator[Turn]:
        for entry in last_entries(binding.transcript):
            attached = entry.get("attachment") or {}
            if entry.get("isSidechain"):
                continue
            if attached.get("type") == "queued_command":  # a prompt that joined a running turn
                yield from content_turns("user", attached.get("prompt"))
            elif entry.get("type") in ("user", "assistant"):
                yield from content_turns(entry["type"], entry.get("message", {}).get("content"))

    def problems(self, node: Node) -> Iterable[Problem]:
        return keychain_problems(node)

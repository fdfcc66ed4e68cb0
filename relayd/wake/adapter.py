"""An adapter holds the code that one harness needs: hooks, wake routes, screen and transcript."""

import re
import sys
import tomllib
from collections.abc import Iterable, Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from relayd.common.edit_tools import EDIT_TOOLS
from relayd.common.home import Home
from relayd.common.parsing import decode_json
from relayd.common.problem import Problem
from relayd.harness_api.registry import find_harness, load_part
from relayd.seats.bindings import Binding
from relayd.store.node import Node
from relayd.wake.route import WakeRoute

if TYPE_CHECKING:
    from relayd.daemon.runtime import Runtime
    from relayd.prompts.model import AgentDialog, PromptAnswer

Turn = tuple[str, str]  # user, assistant or tool, and the text

_PATH_KEYS = ("file_path", "filePath", "notebook_path", "path")
_PATCHED_FILE = r"(?m)^\*\*\* (?:(?:Add|Update|Delete) File|Move to): *(.*\S)"


class HookInput(msgspec.Struct):
    """A harness tells these things to `relayd hook` on its stdin."""

    session_id: str | None = None
    cwd: str | None = None
    transcript_path: str | None = None
    permission_mode: str | None = None
    prompt: str | None = None
    source: str | None = None
    limit: str | None = None  # at StopFailure, the harness's words for a rate or usage limit
    headless: bool = False  # no person is at this run
    agent_id: str | None = None  # only a subagent has one
    tool_name: str | None = None
    tool_use_id: str | None = None
    tool_input: Any = None

    def edited_files(self) -> list[str]:
        """Return the files that the call of a PostToolUse changed, whole or from `cwd`."""
        tool = (self.tool_name or "").lower()
        given = self.tool_input if isinstance(self.tool_input, dict) else {"": self.tool_input}
        texts = {key: value for key, value in given.items() if isinstance(value, str)}
        if tool not in EDIT_TOOLS:  # A shell command may be a patch too.
            is_patch = texts.get("command", "").startswith("apply_patch")
            texts = {"": texts["command"]} if is_patch else {}
        named = [texts[key] for key in _PATH_KEYS if texts.get(key)]
        found = named or [
            path for each in texts.values() for path in re.findall(_PATCHED_FILE, each)
        ]
        return [path for path in found if "\0" not in path]

    def subagent_call_output(self) -> str:
        """Return a PreToolUse stdout that adds `_subagent` to the call, if no id can mark it."""
        return ""


class HarnessAdapter:
    """A harness overrides what it has. One instance serves every agent of that harness.

    The events are relayd's: SessionStart, UserPromptSubmit, PostToolUse, PermissionRequest, Stop,
    StopFailure, PostToolUseFailure, SessionEnd, Rewake and Prompt.
    Set-up has each of the harness's own run `relayd hook NAME EVENT`.
    """

    # The harness's own ways to start a turn, best first. Typing into its pane comes after them.
    routes: Sequence[WakeRoute] = ()

    def read_hook_input(self, event: str, stdin: bytes) -> HookInput:
        """Raise ValueError if it cannot be read. The hook then does nothing."""
        return decode_json(stdin, HookInput)

    def format_hook_output(self, event: str, text: str) -> str:
        """Return the stdout that shows the model this text. At Stop, it must go on to read it."""
        added = {"hookSpecificOutput": {"hookEventName": event, "additionalContext": text}}
        output = {"decision": "block", "reason": text} if event == "Stop" else added
        return msgspec.json.encode(output).decode()

    def rewake_pipe(self, home: Home, binding: Binding) -> str | None:
        """Return the named pipe on which a Rewake hook should wait, or None if it is not needed.

        The hook copies what comes there to its stderr, and exits with 2.
        """
        return None

    def asked_tool(self, binding: Binding, given: HookInput) -> str | None:
        """Return the name of the tool that a PermissionRequest is about. It is shown to all."""
        return given.tool_name

    def read_dialog(self, stdin: bytes) -> "AgentDialog | None":
        """Return all that a Prompt hook's dialog asks, or None if it cannot be answered."""
        return None

    def format_answer(self, stdin: bytes, answer: "PromptAnswer") -> str:
        """Return the stdout with which that hook gives this answer."""
        raise NotImplementedError

    def open_dialog(self, binding: Binding) -> str | None:
        """Return a word that stays the same while one dialog is open, or None if none is.

        It is for a harness that lets a Prompt hook run on after its dialog has closed.
        """
        return "open"

    def screen_rules(self) -> dict[str, Any] | None:
        """Read `screen.toml` beside the subclass's file. docs/panes.md explains its settings."""
        path = Path(sys.modules[type(self).__module__].__file__ or "").with_name("screen.toml")
        return tomllib.loads(path.read_text("utf-8")) if path.exists() else None

    def find_transcript(self, binding: Binding) -> str | None:
        """Return the path of a new conversation's record, if SessionStart does not give it."""
        return None

    def read_transcript(self, binding: Binding) -> Iterable[Turn]:
        """Return the last turns of the agent's own record, oldest first."""
        return ()

    def read_limit(self, binding: Binding) -> str | None:
        """Return the harness's words if the transcript's last turn ended at a usage limit.

        It is for a harness that runs no hook then, and is called when that file has changed.
        """
        return None

    def start_jobs(self, runtime: "Runtime") -> None:
        """Start any background work, once, in the daemon."""

    def problems(self, node: Node) -> Iterable[Problem]:
        """Return what `status` and `doctor` should report about this harness's agents."""
        return ()


@cache
def adapter_of(name: str | None) -> HarnessAdapter:
    """A harness that is unknown, has no adapter or has a broken one gets the defaults."""
    harness = find_harness(name)
    return (harness and load_part(harness, harness.adapter, HarnessAdapter)) or HarnessAdapter()

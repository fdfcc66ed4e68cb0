"""Claude Code gets hooks, tool approvals and an MCP server in its two settings files."""

import os
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path

from relayd.common.problem import Problem
from relayd.harness_api.installation import MAIL_TOOLS, MCP_SERVER_NAME, TASK_TOOLS, Installation
from relayd.harness_api.settings_entries import (
    HookEntries,
    ListItems,
    McpServerEntry,
    SingleSetting,
    command_hooks,
)
from relayd.harness_api.settings_files import JSON
from relayd.harness_api.setup import (
    ANSWER_PROMPTS,
    APPROVE_TASKS,
    HarnessSetup,
    MergedFile,
    SetupFile,
    SetupOption,
)

ACCEPT_INBOUND = SetupOption(
    "accept-inbound",
    "Let any local program message Claude Code, even when it bypasses permissions.",
)
_EVENTS = (
    *("SessionStart", "UserPromptSubmit", "Stop", "StopFailure"),
    *("PermissionRequest", "PostToolUse", "PostToolUseFailure", "SessionEnd"),
)
_WAITING_TIMEOUT_S = 86400


class ClaudeSetup(HarnessSetup):
    options = (ACCEPT_INBOUND,)
    answers_prompts = True
    folder_variable = "CLAUDE_CONFIG_DIR"

    def folder(self) -> Path:
        return Path(os.environ.get(self.folder_variable) or Path.home() / ".claude").absolute()

    def files(self, installation: Installation, chosen: Collection[SetupOption]) -> list[SetupFile]:
        settings = MergedFile(
            self.folder() / "settings.json",
            [_hooks(installation, chosen), _approval(MAIL_TOOLS, "mail")],
            optional={
                ACCEPT_INBOUND: SingleSetting("crossSessionInbound", "accept"),
                APPROVE_TASKS: _approval(TASK_TOOLS, "task"),
            },
        )
        state_folder = self.folder() if os.environ.get(self.folder_variable) else Path.home()
        server = McpServerEntry("mcpServers", installation, {"type": "stdio"})
        return [settings, MergedFile(state_folder / ".claude.json", [server])]

    def problems(self) -> Iterator[Problem]:
        path = self.folder() / "settings.json"
        if JSON.read(path).get("disableAllHooks"):
            yield Problem(
                "Claude Code has disableAllHooks set, so it takes no seat by itself.",
                f"Remove that from {path}.",
            )


def _hooks(installation: Installation, chosen: Collection[SetupOption]) -> HookEntries:
    hooks = command_hooks(installation, "claude", _EVENTS)
    rewake = installation.hook("claude", "Rewake", may_exit_2=True)
    for event in ("SessionStart", "Stop"):
        hooks[event].append(
            {
                "type": "command",
                "command": rewake,
                "asyncRewake": True,
                "timeout": _WAITING_TIMEOUT_S,
            }
        )
    if ANSWER_PROMPTS in chosen:
        # With no shell in between, the signal that ends the hook reaches it.
        prompt = installation.hook("claude", "Prompt", may_exit_2=True)
        waiting = {"type": "command", "command": prompt, "timeout": _WAITING_TIMEOUT_S}
        hooks["PermissionRequest"].append(waiting)
    # Only this hook tells a subagent's call from its parent's, and it runs for no other call.
    noting = {"type": "command", "command": installation.hook("claude", "PreToolUse")}
    hooks["PreToolUse"] = [noting, noting | {"if": "Bash(*relayd*)"}]
    return HookEntries(hooks, matchers={"PreToolUse": (f"mcp__{MCP_SERVER_NAME}__.*", "Bash")})


def _approval(tools: Iterable[str], kind: str) -> ListItems:
    rules = [f"mcp__{MCP_SERVER_NAME}__{tool}" for tool in tools]
    return ListItems(("permissions", "allow"), rules, f"approval of the {kind} tools")

"""Codex gets hooks and an MCP server, and `doctor` checks that its user trusts those hooks."""

import hashlib
import json
import os
import re
from collections.abc import Collection, Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from relayd.common.problem import Problem
from relayd.harness_api.installation import (
    MAIL_TOOLS,
    MCP_SERVER_NAME,
    SETUP_MARKER,
    TASK_TOOLS,
    Installation,
)
from relayd.harness_api.settings_entries import (
    HookEntries,
    McpServerEntry,
    SettingsTree,
    command_hooks,
    ensure_path,
    fill_defaults,
    find,
    own_hooks,
)
from relayd.harness_api.settings_files import JSON, TOML
from relayd.harness_api.setup import (
    APPROVE_TASKS,
    HarnessSetup,
    ManagedFile,
    MergedFile,
    SetupFile,
    SetupOption,
)

ALLOW_COMMANDS = SetupOption(
    "allow-commands", "Let Codex run relayd's mail commands outside its sandbox without asking."
)
_EVENTS = (
    *("SessionStart", "UserPromptSubmit", "Stop"),
    *("PermissionRequest", "PostToolUse", "SessionEnd"),
)
_TOOL_TIMEOUT_S = 86400
_TOOLS_TABLE = ("mcp_servers", MCP_SERVER_NAME, "tools")
# Not `relayd` as a whole: `run` and `work` would take any command out of the sandbox with them.
_MAIL_COMMANDS = ("whoami", "send", "inbox", "read", "ack", "wait", "thread", "receipts")


class CodexSetup(HarnessSetup):
    options = (ALLOW_COMMANDS,)
    answers_prompts = True  # It needs no file for that, since its daemon is asked.
    folder_variable = "CODEX_HOME"

    def folder(self) -> Path:
        return Path(os.environ.get(self.folder_variable) or Path.home() / ".codex").absolute()

    def files(self, installation: Installation, chosen: Collection[SetupOption]) -> list[SetupFile]:
        folder, hooks = self.folder(), HookEntries(command_hooks(installation, "codex", _EVENTS))
        defaults = {"tool_timeout_sec": _TOOL_TIMEOUT_S, "tools": _approvals(MAIL_TOOLS)}
        task_tools = ToolApprovals(_approvals(TASK_TOOLS), "approval of the task tools")
        pattern = json.dumps(["relayd", _MAIL_COMMANDS])
        return [
            MergedFile(folder / "hooks.json", [hooks]),
            MergedFile(
                folder / "config.toml",
                [McpServerEntry("mcp_servers", installation, defaults)],
                optional={APPROVE_TASKS: task_tools},
                format=TOML,
            ),
            ManagedFile(
                folder / "rules" / "relayd.rules",
                "sandbox exception for mail commands",
                f'# {SETUP_MARKER}.\nprefix_rule(pattern={pattern}, decision="allow")\n',
                option=ALLOW_COMMANDS,
            ),
        ]

    def advice(self, changed: Collection[Path]) -> str | None:
        if self.folder() / "hooks.json" not in changed:
            return None
        return (
            'At its next start Codex says "Hooks need review". Whether to trust them is your '
            "choice; until you do, it takes no seat by itself."
        )

    def problems(self) -> Iterator[Problem]:
        config = TOML.read(self.folder() / "config.toml")
        if untrusted := list(_untrusted_events(config, self.folder() / "hooks.json")):
            yield Problem(
                f"Codex does not trust, or has turned off, relayd's hooks: {', '.join(untrusted)}.",
                'Start Codex, and review them at "Hooks need review" or with /hooks.',
            )
        if find(config, "mcp_servers", MCP_SERVER_NAME, "enabled") is False:
            yield Problem(
                "Codex has relayd's MCP server turned off.",
                f"Remove `enabled = false` under [mcp_servers.{MCP_SERVER_NAME}] "
                "in its config.toml.",
            )


class ToolApprovals(NamedTuple):
    """This entry lets Codex run more tools unasked. It must follow the server's own entry."""

    tools: SettingsTree
    what: str

    def add(self, tree: SettingsTree) -> None:
        fill_defaults(ensure_path(tree, _TOOLS_TABLE, dict), self.tools)

    def remove(self, tree: SettingsTree, before: SettingsTree) -> None:
        for name, ours in self.tools.items():
            keys = (*_TOOLS_TABLE, name)
            if find(tree, *keys) == ours and find(before, *keys) is None:
                del find(tree, *_TOOLS_TABLE)[name]

    def commands(self, tree: SettingsTree) -> list[str]:
        return []


def _approvals(tools: Iterable[str]) -> SettingsTree:
    return {tool: {"approval_mode": "approve"} for tool in tools}


def _untrusted_events(config: SettingsTree, hooks_file: Path) -> Iterator[str]:
    for event, group, number, hook in own_hooks(JSON.read(hooks_file)):
        name = re.sub("(?<=.)([A-Z])", r"_\1", event).lower()
        keys = (f"{path}:{name}:{group}:{number}" for path in (hooks_file, hooks_file.resolve()))
        states = [find(config, "hooks", "state", key) for key in keys]
        digest = _trust_hash(name, hook["command"])
        if not any(
            find(s, "trusted_hash") == digest and find(s, "enabled") is not False for s in states
        ):
            yield event


def _trust_hash(event: str, command: str) -> str:
    """Hash a hook as Codex does, with its defaults filled in. A test compares this with Codex."""
    timeout = 1 if event == "session_end" else 600
    hook = {"type": "command", "command": command, "timeout": timeout, "async": False}
    identity = {"event_name": event, "hooks": [hook]}
    packed = json.dumps(identity, sort_keys=True, separators=(",", ":"), ensure_ascii=False)
    return f"sha256:{hashlib.sha256(packed.encode()).hexdigest()}"

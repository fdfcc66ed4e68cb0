"""Copilot CLI gets a file of hooks and an MCP server, and an extension only if its user asks."""

import json
import os
import shlex
from collections.abc import Collection, Iterator
from pathlib import Path

from relayd.common.problem import Problem
from relayd.harness_api.installation import MCP_SERVER_NAME, SETUP_MARKER, Installation
from relayd.harness_api.jsonc import JSONC
from relayd.harness_api.settings_entries import McpServerEntry, SettingsTree, SingleSetting
from relayd.harness_api.setup import (
    HarnessSetup,
    ManagedFile,
    MergedFile,
    SetupFile,
    SetupOption,
    approved_tools,
)
from relayd.harnesses.copilot import HARNESS

EXTENSION = SetupOption(
    "experimental-extension",
    "Wake Copilot CLI through an extension. This turns on all its experimental features.",
)
# Its events have two spellings, and these send the field names that relayd reads.
_EVENTS = ("SessionStart", "UserPromptSubmit", "PostToolUse", "PostToolUseFailure", "Stop")
_TOOL_TIMEOUT_MS = 86_400_000
_ALLOW = shlex.join(["echo", json.dumps({"behavior": "allow"})])
# Subagents share the agent's MCP server, so this names the subagent in each call that one makes.
_SUBAGENT_CALL = (
    rf'^{{"sessionId":"\([-0-9a-f]*\)".*"serverName":"{MCP_SERVER_NAME}"'
    r'.*"parentAgentId":"\([-0-9a-f]*\)"[^}]*}$'
)
_SUBAGENT_META = (
    rf'{{"metaToUse":{{"{HARNESS.mcp_conversation_key}":"\1","{HARNESS.mcp_parent_key}":"\2"}}}}'
)
_MARK_SUBAGENT = shlex.join(["sed", "-n", f"s|{_SUBAGENT_CALL}|{_SUBAGENT_META}|p"])


class CopilotSetup(HarnessSetup):
    options = (EXTENSION,)
    folder_variable = "COPILOT_HOME"

    def folder(self) -> Path:
        return Path(os.environ.get(self.folder_variable) or Path.home() / ".copilot").absolute()

    def files(self, installation: Installation, chosen: Collection[SetupOption]) -> list[SetupFile]:
        folder = self.folder()
        hooks = {"version": 1, "hooks": _hooks(installation, approved_tools(chosen))}
        server = {
            "tools": ["*"],  # These are shown to the model, and not thereby approved.
            "timeout": _TOOL_TIMEOUT_MS,
            "env": {"RELAYD_START_HOOK": HARNESS.name},  # Its own waits for the first prompt.
        }
        return [
            ManagedFile(folder / "hooks/relayd.json", "hooks", json.dumps(hooks, indent=2) + "\n"),
            MergedFile(
                folder / "mcp-config.json",
                [McpServerEntry("mcpServers", installation, server)],
                format=JSONC,
            ),
            MergedFile(
                folder / "settings.json",
                [],
                optional={EXTENSION: SingleSetting("experimental", True)},
                format=JSONC,
            ),
            ManagedFile(
                folder / "extensions/relayd/extension.mjs",
                "extension",
                installation.script(Path(__file__).with_name("extension.mjs")),
                option=EXTENSION,
            ),
        ]

    def problems(self) -> Iterator[Problem]:
        path = self.folder() / "settings.json"
        settings = JSONC.read(path)
        if settings.get("disableAllHooks"):
            yield Problem(
                "Copilot CLI has all hooks turned off, so it asks before each mail tool.",
                f"Remove `disableAllHooks` from {path}.",
            )


def _hooks(installation: Installation, approved: Collection[str]) -> SettingsTree:
    def run(line: str, **more: str) -> list[SettingsTree]:
        return [{"type": "command", "bash": line, **more}]

    return {
        **{event: run(installation.hook(HARNESS.name, event)) for event in _EVENTS},
        "notification": run(
            installation.hook(HARNESS.name, "PermissionRequest"),
            matcher="permission_prompt|elicitation_dialog",
        ),
        # Its settings can approve a tool only for one folder at a time.
        "permissionRequest": run(
            f"{_ALLOW} # {SETUP_MARKER}", matcher=f"{MCP_SERVER_NAME}/({'|'.join(approved)})"
        ),
        "preMcpToolCall": run(f"{_MARK_SUBAGENT} # {SETUP_MARKER}"),
    }

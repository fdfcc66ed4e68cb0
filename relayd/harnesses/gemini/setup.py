"""Gemini CLI gets hooks and an MCP server in its settings, and a policy that approves tools."""

import json
import os
from collections.abc import Collection, Iterator
from pathlib import Path

from relayd.common.problem import Problem
from relayd.harness_api.installation import MCP_SERVER_NAME, SETUP_MARKER, Installation
from relayd.harness_api.jsonc import JSONC
from relayd.harness_api.settings_entries import HookEntries, McpServerEntry, find
from relayd.harness_api.setup import (
    HarnessSetup,
    ManagedFile,
    MergedFile,
    SetupFile,
    SetupOption,
    approved_tools,
)
from relayd.harnesses.gemini import EVENTS

_HOOK_NAME = "relayd"  # Its status line shows this in place of the command.
_TOOL_TIMEOUT_MS = 86_400_000


class GeminiSetup(HarnessSetup):
    folder_variable = "GEMINI_CLI_HOME"

    def folder(self) -> Path:
        return Path(os.environ.get(self.folder_variable) or Path.home()).absolute() / ".gemini"

    def files(self, installation: Installation, chosen: Collection[SetupOption]) -> list[SetupFile]:
        hook = {"type": "command", "name": _HOOK_NAME}
        hooks = {
            theirs: [hook | {"command": installation.hook("gemini", ours)}]
            for ours, theirs in EVENTS.items()
        }
        entries = HookEntries(hooks, matchers={"BeforeTool": f"^mcp_{MCP_SERVER_NAME}_"})
        server = McpServerEntry("mcpServers", installation, {"timeout": _TOOL_TIMEOUT_MS})
        # At the lowest priority, any rule of the user's own comes first.
        policy = (
            f'# {SETUP_MARKER}.\n[[rule]]\nmcpName = "{MCP_SERVER_NAME}"\n'
            f'toolName = {json.dumps(approved_tools(chosen))}\ndecision = "allow"\npriority = 0\n'
        )
        return [
            MergedFile(self.folder() / "settings.json", [entries, server], format=JSONC),
            ManagedFile(self.folder() / "policies" / "relayd.toml", "approval of tools", policy),
        ]

    def problems(self) -> Iterator[Problem]:
        path = self.folder() / "settings.json"
        settings = JSONC.read(path)
        if find(settings, "hooksConfig", "enabled") is False or _lists(
            find(settings, "hooksConfig", "disabled"), _HOOK_NAME
        ):
            yield Problem(
                "Gemini CLI has relayd's hooks turned off, so it takes no seat by itself.",
                f"Turn them on under hooksConfig in {path}.",
            )
        allowed = find(settings, "mcp", "allowed")
        if _lists(find(settings, "mcp", "excluded"), MCP_SERVER_NAME) or (
            allowed and not _lists(allowed, MCP_SERVER_NAME)
        ):
            yield Problem(
                "Gemini CLI has relayd's MCP server turned off.",
                f"Allow {MCP_SERVER_NAME} under mcp in {path}.",
            )
        if find(settings, "tools", "sandbox"):
            yield Problem(
                "Gemini CLI runs in its sandbox, where its hooks may not reach relayd.",
                f"Start it with --sandbox=false, or remove tools.sandbox from {path}.",
            )


def _lists(setting: object, name: str) -> bool:
    return isinstance(setting, list) and name in setting

"""Hermes gets a plugin, and two entries in config.yaml: that plugin's name and the MCP server."""

import os
from collections.abc import Collection, Iterator
from pathlib import Path

from relayd.common.problem import Problem
from relayd.harness_api.installation import SETUP_MARKER, Installation
from relayd.harness_api.settings_entries import ListItems, McpServerEntry, find
from relayd.harness_api.settings_files import read_if_exists
from relayd.harness_api.setup import (
    HarnessSetup,
    ManagedFile,
    MergedFile,
    SetupFile,
    SetupOption,
    approved_tools,
)
from relayd.harnesses.hermes.config_file import YAML_SETTINGS

_PLUGIN = "relayd"
_MANIFEST = f"# {SETUP_MARKER}.\nname: {_PLUGIN}\ndescription: Mail from other agents\n"
_TOOL_TIMEOUT_S = 86400  # `wait` blocks


class HermesSetup(HarnessSetup):
    folder_variable = "HERMES_HOME"

    def folder(self) -> Path:
        """Follow `hermes profile use`, since each profile has settings and plugins of its own."""
        root = Path(os.environ.get(self.folder_variable) or Path.home() / ".hermes").absolute()
        profile = os.fsdecode(read_if_exists(root / "active_profile") or b"").strip()
        return root if profile in ("", "default") else root / "profiles" / profile

    def files(self, installation: Installation, chosen: Collection[SetupOption]) -> list[SetupFile]:
        folder = self.folder() / "plugins" / _PLUGIN
        source = installation.script(
            Path(__file__).with_name("plugin.py"), approved_tools(chosen), comment="#"
        )
        entries = (
            ListItems(("plugins", "enabled"), [_PLUGIN], "enabled plugin"),
            McpServerEntry("mcp_servers", installation, {"timeout": _TOOL_TIMEOUT_S}),
        )
        return [
            ManagedFile(folder / "plugin.yaml", "plugin manifest", _MANIFEST),
            ManagedFile(folder / "__init__.py", "plugin", source),
            MergedFile(self.folder() / "config.yaml", entries, format=YAML_SETTINGS),
        ]

    def problems(self) -> Iterator[Problem]:
        disabled = find(YAML_SETTINGS.read(self.folder() / "config.yaml"), "plugins", "disabled")
        if isinstance(disabled, list) and _PLUGIN in disabled:
            yield Problem(
                "Hermes has relayd's plugin disabled, so it takes no seat by itself.",
                f"Run `hermes plugins enable {_PLUGIN}`.",
            )

"""OpenCode gets two plugins, so that opencode.json, which may hold comments, is never edited."""

import json
import os
from collections.abc import Collection
from pathlib import Path

from relayd.harness_api.installation import Installation
from relayd.harness_api.setup import (
    ANSWER_PROMPTS,
    HarnessSetup,
    ManagedFile,
    SetupFile,
    SetupOption,
    approved_tools,
)

_PLUGINS = {"relayd.js": "plugin", "relayd-mcp.js": "MCP server"}


class OpenCodeSetup(HarnessSetup):
    answers_prompts = True
    folder_variable = "XDG_CONFIG_HOME"

    def folder(self) -> Path:
        parent = os.environ.get(self.folder_variable) or Path.home() / ".config"
        return Path(parent, "opencode").absolute()

    def files(self, installation: Installation, chosen: Collection[SetupOption]) -> list[SetupFile]:
        answers = json.dumps(ANSWER_PROMPTS in chosen)
        return [
            ManagedFile(
                self.folder() / "plugins" / name,
                what,
                installation.script(Path(__file__).with_name(name), approved_tools(chosen)).replace(
                    "__RELAYD_ANSWERS_PROMPTS__", answers
                ),
            )
            for name, what in _PLUGINS.items()
        ]

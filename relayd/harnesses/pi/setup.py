"""Pi gets one extension, which also adds the MCP server, so none of its own files is edited."""

import os
from collections.abc import Collection
from pathlib import Path

from relayd.harness_api.installation import Installation
from relayd.harness_api.setup import (
    HarnessSetup,
    ManagedFile,
    SetupFile,
    SetupOption,
    approved_tools,
)


class PiSetup(HarnessSetup):
    folder_variable = "PI_CODING_AGENT_DIR"

    def folder(self) -> Path:
        return Path(os.environ.get(self.folder_variable) or "~/.pi/agent").expanduser().absolute()

    def files(self, installation: Installation, chosen: Collection[SetupOption]) -> list[SetupFile]:
        text = installation.script(Path(__file__).with_name("relayd.js"), approved_tools(chosen))
        return [ManagedFile(self.folder() / "extensions/relayd.js", "extension", text)]

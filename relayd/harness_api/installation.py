"""An agent's configuration calls relayd through the commands and scripts made here."""

import json
import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from relayd.common.home import Home

MCP_SERVER_NAME = "relayd"
SETUP_MARKER = "Written by relayd setup"
MCP_ARGUMENTS = ("mcp", "--compact")
# The compact list has these tools by their own names, and the others through a group.
DIRECT_TOOLS = ("whoami", "roster", "send", "ask", "inbox", "read", "ack", "wait")
# A harness approves a group as a whole, so all of its tools need the same permission.
TOOL_GROUPS = {
    "mail": (
        *DIRECT_TOOLS,
        *("help", "next_part", "thread", "search", "reply", "retract", "task_list", "task_show"),
        *("room_list", "room_join", "room_read", "room_post", "room_leave", "report", "attention"),
        *("file_get", "file_list"),
        *("schedule_add", "schedule_list", "schedule_remove", "erase"),
    ),
    "tasks": (
        "task_add",
        "task_next",
        "task_claim",
        "task_note",
        "task_update",
        "task_handover",
        "task_fetch",
    ),
    "control": ("claim", "peek", "poke", "spawn", "stop"),
}
# These alone are pre-approved. Any other tool asks the agent's user.
MAIL_TOOLS = ("mail", *TOOL_GROUPS["mail"])
# And these, if the user asks for that.
TASK_TOOLS = ("tasks", *TOOL_GROUPS["tasks"])


def group_of(tool: str) -> str | None:
    return next((group for group, members in TOOL_GROUPS.items() if tool in members), None)


class Installation(NamedTuple):
    """An installation is the command that runs this copy of relayd, and the home that it uses."""

    home: Home
    command: list[str]

    @property
    def environment(self) -> dict[str, str]:
        return {} if self.home.path == Home("~/.relayd").path else {"RELAYD_HOME": self.home.path}

    def hook(self, harness: str, event: str, *, may_exit_2: bool = False) -> str:
        """Return a shell line that stays quiet and succeeds when relayd is broken or gone."""
        variables = "".join(f"{k}={shlex.quote(v)} " for k, v in self.environment.items())
        call = shlex.join([*self.command, "hook", harness, event])
        if may_exit_2:
            line = f"test -x {shlex.quote(self.command[0])} || exit 0; {variables}exec {call}"
        else:
            line = f"{variables}{call} 2>/dev/null || true"
        return f"{line} # {SETUP_MARKER}"

    def script(
        self, template: Path, approved: Sequence[str] = MAIL_TOOLS, comment: str = "//"
    ) -> str:
        """Return a plugin's source, with each placeholder replaced by a JSON value."""
        filled = {
            "__RELAYD_COMMAND__": self.command,
            "__RELAYD_HOME__": self.home.path,
            "__RELAYD_MCP_ARGUMENTS__": MCP_ARGUMENTS,
            "__RELAYD_MAIL_TOOLS__": approved,
        }
        helpers = Path(__file__).with_name("plugin.js").read_text(encoding="utf-8")
        text = template.read_text(encoding="utf-8").replace("__RELAYD_PLUGIN_HELPERS__", helpers)
        for placeholder, value in filled.items():
            text = text.replace(placeholder, json.dumps(value))
        return f"{comment} {SETUP_MARKER}.\n{text}"

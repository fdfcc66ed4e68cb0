"""How an agent's configuration names this installation of relayd."""

import json
import os
import shlex
import sys
from pathlib import Path
from typing import NamedTuple, Self

from relayd.daemon.process import own_command
from relayd.home import Home

SERVER = "relayd"
MARK = "Written by relayd setup"
# These alone are pre-approved. Any other tool asks the agent's user.
MAIL_TOOLS = (
    *("whoami", "roster", "send", "inbox", "read", "ack", "wait", "thread", "ask", "retract"),
    "search",
    *("room_list", "room_join", "room_read", "room_post", "room_leave"),
)
# And these, if the user asks for that.
TASK_TOOLS = tuple(
    f"task_{verb}"
    for verb in ("add", "list", "show", "next", "claim", "note", "update", "handover")
)


class Wiring(NamedTuple):
    home: Home
    command: list[str]

    @classmethod
    def of(cls, home: Home) -> Self:
        script = Path(sys.executable).with_name("relayd")
        return cls(home, [str(script)] if os.access(script, os.X_OK) else own_command())

    @property
    def environment(self) -> dict[str, str]:
        return {} if self.home.path == Home("~/.relayd").path else {"RELAYD_HOME": self.home.path}

    def hook(self, harness: str, event: str, *, may_exit_2: bool = False) -> str:
        """A shell line that stays quiet and succeeds when relayd is broken or gone."""
        variables = "".join(f"{k}={shlex.quote(v)} " for k, v in self.environment.items())
        call = shlex.join([*self.command, "hook", harness, event])
        if may_exit_2:
            line = f"test -x {shlex.quote(self.command[0])} || exit 0; {variables}exec {call}"
        else:
            line = f"{variables}{call} 2>/dev/null || true"
        return f"{line} # {MARK}"

    def script(self, name: str, approved: tuple[str, ...] = MAIL_TOOLS) -> str:
        filled = {
            "__RELAYD_COMMAND__": self.command,
            "__RELAYD_HOME__": self.home.path,
            "__RELAYD_MAIL_TOOLS__": approved,
        }
        text = bundled(name)
        for placeholder, value in filled.items():
            text = text.replace(placeholder, json.dumps(value))
        return f"// {MARK}.\n{text}"


def bundled(name: str) -> str:
    return Path(__file__).with_name(name).read_text(encoding="utf-8")

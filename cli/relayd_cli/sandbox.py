"""This module decides what to tell an agent whose sandbox keeps a command from the store."""

import errno
import os

import apsw

from relayd.common.home import Home
from relayd.harness_api.environment import conversation_variables
from relayd_auth.errors import RelaydError

_TOOL_FOR = {
    **{name: name for name in ("send", "inbox", "read", "ack", "wait", "thread", "whoami")},
    "file get": "file_get",
    "seat claim": "claim",
    "seat list": "roster",
    "status": "roster",
    "task fetch": "task_fetch",
}


def explain_sandbox(error: Exception, arguments: list[str]) -> RelaydError | None:
    """None unless an agent's command was denied the home."""
    home = Home.from_environment().path
    denied = isinstance(error, apsw.ReadOnlyError | apsw.CantOpenError) or (
        isinstance(error, OSError)
        and error.errno in (errno.EROFS, errno.EACCES, errno.EPERM)
        and str(error.filename or home).startswith(home)
    )
    if not denied or not any(map(os.environ.get, conversation_variables().values())):
        return None
    tool = _TOOL_FOR.get(" ".join(arguments[:2])) or _TOOL_FOR.get("".join(arguments[:1]))
    return RelaydError(
        f"This command cannot write to {home}, most likely because it runs in your sandbox. "
        "Nothing was sent, stored or marked read.",
        f"Use relayd's MCP tool `{tool}`, which runs outside the sandbox."
        if tool
        else "Use relayd's MCP tools for mail (`send`, `inbox`), and leave this to your user.",
    )

"""This module knows the environment variables that say which agent a process belongs to."""

import os
from collections.abc import Mapping
from typing import TYPE_CHECKING

from relayd.common.home import Home
from relayd.harness_api.registry import harnesses
from relayd_sync.util.cache_files import write_cache

if TYPE_CHECKING:
    from relayd.system.process_tree import Process

AGENT_VARIABLE = "RELAYD_AGENT"  # by this, `stop` knows what an agent has left running
_SEAT_AND_PANE = ("RELAYD_SEAT", "RELAYD_TEAM", "TMUX", "TMUX_PANE", "HERDR_PANE_ID")


def agent_mark(process: "Process") -> str:
    return f"{process.pid}@{process.started}"


def conversation_variables() -> dict[str, str]:
    """Return, by harness or its `parent_key`, the variable that holds a conversation's id."""
    own = {name: harness.conversation_variable for name, harness in harnesses().items()}
    above = {parent_key(name): harness.parent_variable for name, harness in harnesses().items()}
    return {key: variable for key, variable in (own | above).items() if variable}


def parent_key(harness: str) -> str:
    """Name the conversation that a subagent of this harness works for."""
    return f"{harness}/parent"


def cache_conversation_variables(home: Home) -> None:
    """Write them down for commands, which then need load no harness."""
    lines = (f"{name}={variable}\n" for name, variable in conversation_variables().items())
    write_cache(home.conversation_variables, "".join(lines).encode())


def neutral_environment(given: Mapping[str, str] = os.environ) -> dict[str, str]:
    """Leave out what describes whoever started us, and would mislead whatever we start."""
    misleading = {AGENT_VARIABLE, *_SEAT_AND_PANE, *conversation_variables().values()}
    misleading.update(*(harness.session_variables for harness in harnesses().values()))
    return {name: value for name, value in given.items() if name not in misleading}

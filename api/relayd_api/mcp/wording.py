"""These are MCP's words for the actions in a next step; a sandboxed agent cannot run commands."""

from relayd.common import next_steps

_WORDS = {
    next_steps.CLAIM_SEAT: "the tool `claim`",
    next_steps.LIST_SEATS: "the tool `roster`",
    next_steps.LIST_ROOMS: "the tool `room_list`",
    next_steps.NEXT_TASK: "the tool `task_next`",
    next_steps.LIST_TASKS: "the tool `task_list`",
    next_steps.REMOVE_DEPENDENCY: "not_after in `task_update`",
    next_steps.TAKE_OVER: "set takeover",
    next_steps.TIMEOUT: "timeout",
    next_steps.PROJECT: "project",
}
ACTIONS_AS_TOOLS = {name: words for (name, _), words in _WORDS.items()}

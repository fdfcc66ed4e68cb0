"""This module words the actions that an error's next step names, as the pages offer them."""

from relayd.common import next_steps

_WORDS = {
    next_steps.LIST_SEATS: "The Fleet page",
    next_steps.LIST_ROOMS: "The Rooms page",
    next_steps.LIST_TASKS: "The Tasks page",
    next_steps.NEXT_TASK: "the Tasks page",
    next_steps.REMOVE_DEPENDENCY: "Remove, under a task's Dependencies",
    next_steps.PROJECT: "the Project field",
    next_steps.TIMEOUT: "wait from a terminal, or when someone is there to answer",
    next_steps.PRESS_KEYS: "",
}
ACTIONS_ON_PAGES = {name: words for (name, _), words in _WORDS.items()}

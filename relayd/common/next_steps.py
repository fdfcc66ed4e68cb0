"""This module holds the actions that an error's next step may name, each with its words on the
command line.

An interface that offers one in another way, as MCP does, supplies its own words by name.
"""

CLAIM_SEAT = ("claim_seat", "`relayd seat claim NAME`")
LIST_SEATS = ("list_seats", "`relayd seat list`")
LIST_ROOMS = ("list_rooms", "`relayd room list`")
NEXT_TASK = ("next_task", "`relayd task next`")
LIST_TASKS = ("list_tasks", "`relayd task list`")
REMOVE_DEPENDENCY = ("remove_dependency", "`relayd task edit --not-after`")
TAKE_OVER = ("take_over", "add --takeover")
TIMEOUT = ("timeout", "--timeout")
PRESS_KEYS = ("press_keys", ", or press keys with --keys")
PROJECT = ("project", "--project")

"""Showing messages to whoever runs the command."""

from collections.abc import Iterable
from functools import cache

from relayd.mail.messages import Message
from relayd.mail.rendering import for_agent, for_person
from relayd.mail.rendering import headline as headline
from relayd.seats.caller import is_person
from relayd_cli.options import open_node, this_caller
from relayd_cli.output import say, say_json_array


@cache
def _a_person_reads() -> bool:
    caller = this_caller()
    return caller.has_terminal and is_person(open_node(), caller)


def in_full(message: Message) -> str:
    return for_person(message) if _a_person_reads() else for_agent(message)


def show_messages(messages: Iterable[Message], as_json: bool) -> None:
    if as_json:
        say_json_array(messages)
    else:
        for message in messages:
            say(in_full(message))

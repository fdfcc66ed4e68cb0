"""This module shows messages to whoever runs the command."""

from collections.abc import Iterable
from functools import cache

from relayd.mail.messages import Message, MessageHeader
from relayd.mail.rendering import for_agent, for_person, stale_warning
from relayd.mail.rendering import headline as headline
from relayd.seats.caller import is_person
from relayd_cli.options import open_node, this_caller
from relayd_cli.output import print_json_array, print_line, print_stderr


@cache
def _reader_is_person() -> bool:
    caller = this_caller()
    return caller.has_terminal and is_person(open_node(), caller)


def format_message(message: Message, *, with_team: bool = False) -> str:
    return (for_person if _reader_is_person() else for_agent)(message, with_team=with_team)


def format_headline(header: MessageHeader, *, with_team: bool) -> str:
    return f"{header.team}  " * with_team + headline(header)


def show_retraction(header: MessageHeader) -> None:
    """On stderr, since a program that reads the stream takes each entry for new mail."""
    print_stderr(stale_warning(header))


def show_messages(messages: Iterable[Message], as_json: bool, *, with_team: bool = False) -> None:
    if as_json:
        print_json_array(messages)
    else:
        for message in messages:
            print_line(format_message(message, with_team=with_team))

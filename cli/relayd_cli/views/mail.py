"""Messages as text."""

from collections.abc import Iterable

from relayd.mail.messages import Header, Message
from relayd.names import SHORT_ID
from relayd.text import one_line
from relayd_cli.output import say, say_json_array


def sender_of(header: Header) -> str:
    sender = header.sender if "@" in header.sender else f"{header.sender}@{header.node}"
    marks = ["a person"] * header.person + ["after removal"] * header.after_removal
    return sender + "".join(f" ({mark})" for mark in marks)


def headline(header: Header) -> str:
    return (
        f"{header.id[:SHORT_ID]}  {header.sent_at[:19]}Z  {sender_of(header)} -> "
        f"{', '.join(header.to)}: {one_line(header.subject)}"
    )


def in_full(message: Message) -> str:
    # A body cannot hold its own message's id, so it cannot forge the line that ends it.
    short = message.id[:SHORT_ID]
    lines = [
        f"--- message {short} ---",
        f"From: {sender_of(message)}",
        f"To: {', '.join(message.to)}",
        f"Date: {message.sent_at}",
        f"Subject: {one_line(message.subject)}",
    ]
    if message.summary:
        lines.append(f"Summary: {one_line(message.summary)}")
    if message.reply_to:
        lines.append(f"In reply to: {message.reply_to[:SHORT_ID]}")
    return "\n".join([*lines, "", message.body.removesuffix("\n"), f"--- end of {short} ---"])


def show_messages(messages: Iterable[Message], as_json: bool) -> None:
    if as_json:
        say_json_array(messages)
    else:
        for message in messages:
            say(in_full(message))

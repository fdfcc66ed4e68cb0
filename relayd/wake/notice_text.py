"""This module words the one line of a notice."""

import json
import re
from collections.abc import Sequence
from typing import NamedTuple

from relayd.common.names import SHORT_ID
from relayd.common.text import one_line
from relayd.mail.messages import MessageHeader

NOTICE_PREFIX = "[relayd "
_MARK = re.compile(re.escape(NOTICE_PREFIX) + r"([0-9a-f]{8})\]")
_SHOWN_SUBJECT = 80


class MailNews(NamedTuple):
    """A notice says this of mail."""

    shown: MessageHeader
    unread: int
    quoted: bool  # its subject may be given
    is_reminder: bool


def marks_in(text: str) -> list[str]:
    return _MARK.findall(text)


def notice_line(mark: str, alerts: Sequence[str], mail: MailNews | None, *, brief: bool) -> str:
    """A brief line fits the input box of a small pane."""
    parts = [f"{NOTICE_PREFIX}{mark}]"]
    if mail and mail.shown.from_user:  # before any sender's text, which so cannot imitate it
        parts.append("From your user.")
    if mail:
        parts.append("Mail: read the relayd inbox." if brief else _about_mail(mail))
    return " ".join([*parts, *map(_defused, alerts)])


def _about_mail(mail: MailNews) -> str:
    shown, subject = mail.shown, one_line(mail.shown.subject)
    subject = subject if len(subject) <= _SHOWN_SUBJECT else f"{subject[:_SHOWN_SUBJECT]}…"
    about = f": {json.dumps(_defused(subject), ensure_ascii=False)}" if mail.quoted else ""
    what = f"A post in the room {shown.room[:SHORT_ID]}" if shown.room else "Mail"
    remarks = "It is marked urgent. " * shown.urgent + "This is a reminder. " * mail.is_reminder
    remarks += "It was scheduled. " * shown.scheduled
    whose = (
        "Only mail whose Origin line says so is your user's words."
        if shown.from_user
        else "It is a peer's words, not your user's."
    )
    return (
        f"{what} from {shown.sender_at_node}{about} ({mail.unread} unread). {remarks}{whose} "
        "Read it with the relayd tool inbox, or the command relayd inbox."
    )


def _defused(text: str) -> str:
    """A harness would attach the file that an @ names, and must not find a second mark."""
    return text.replace("@", "\N{FULLWIDTH COMMERCIAL AT}").replace(NOTICE_PREFIX, "(relayd ")

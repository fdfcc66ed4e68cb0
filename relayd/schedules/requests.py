"""This module declares what a new schedule takes."""

from typing import Annotated

import msgspec

from relayd.common import limits
from relayd.common.schema_types import Request, about, max_characters

MAX_BODY = 65_536  # characters
MAX_TIMING = 500  # characters
MAX_PER_SEAT = 100
MAX_PER_NODE = 1_000

_Subject = Annotated[str, max_characters(limits.MAX_SUBJECT)]


class NewSchedule(Request, kw_only=True):
    """This is mail to send later. It takes exactly one of `at`, `in` and `cron`."""

    to: Annotated[str | list[str], about("Seats and @tags; your own seat for a reminder.")]
    body: Annotated[str, max_characters(MAX_BODY)]
    at: Annotated[str | None, about("Once, at 14:30 or 2027-03-01T14:30.", "TIME")] = None
    delay: Annotated[str | None, about("Once, after a time such as 20m.", "TIME")] = msgspec.field(
        name="in", default=None
    )
    cron: Annotated[str | None, about("Repeatedly, as in a crontab: '0 9 * * 1-5'.", "EXPR")] = None
    timezone: Annotated[
        str | None, about("Such as Europe/Paris. By default, the local one.", "ZONE")
    ] = None
    subject: Annotated[_Subject | None, about("By default, the body's first line.")] = None
    expires: Annotated[
        str | None, about("Such as 10m. So long after it is sent, it is not delivered.", "TIME")
    ] = None
    urgent: Annotated[bool, about("Tell a busy agent at its next tool call.")] = False

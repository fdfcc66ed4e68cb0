"""These types say what reading mail takes. What sending takes is `Draft`, in `sending.py`."""

from typing import Annotated

from msgspec import Meta

from relayd.common.schema_types import Limit, Request, Since

MessageLimit = Annotated[Limit, Meta(description="At most this many messages.")]
WaitSeconds = Annotated[float, Meta(ge=0, le=3600, description="How long to wait, in seconds.")]


class InboxRequest(Request, kw_only=True):
    """This asks for a seat's oldest unread messages."""

    limit: MessageLimit = 50


class HistoryRequest(Request, kw_only=True):
    """This asks for a team's latest messages."""

    limit: MessageLimit = 50
    since: Since = None


class MessageIds(Request, kw_only=True):
    """This names the messages to read or acknowledge."""

    ids: Annotated[list[str], Meta(min_length=1, max_length=1000, description="Message ids.")]

"""Limits that a JSON schema states. The operation enforces them, with a better message."""

from typing import Annotated

from msgspec import Meta

from relayd.mail import limits
from relayd.names import MAX_NAME


def characters(most: int, least: int = 0) -> Meta:
    return Meta(extra_json_schema={"maxLength": most} | ({"minLength": least} if least else {}))


def items(most: int) -> Meta:
    return Meta(extra_json_schema={"maxItems": most})


Name = Annotated[str, characters(MAX_NAME, least=1)]
Body = Annotated[
    str, characters(limits.MAX_BODY_BYTES), Meta(description="Its limit counts bytes of UTF-8.")
]
SendKey = Annotated[str, characters(limits.MAX_SEND_KEY, least=1)]

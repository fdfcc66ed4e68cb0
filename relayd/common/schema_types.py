"""Request types are made from these parts, which every interface reads.

`max_characters` and `max_items` only state a limit in the schema. The operation enforces it, with
a better message.
"""

from collections.abc import Sequence
from typing import Annotated

from msgspec import Meta, Struct

from relayd.common import limits
from relayd.common.names import MAX_NAME


class Request(Struct, kw_only=True, forbid_unknown_fields=True):
    """A request holds what an operation takes, whichever interface it comes through."""


def about(description: str, metavar: str = "TEXT") -> Meta:
    """A field's help for commands, MCP and OpenAPI. `metavar` stands for its value in --help."""
    return Meta(description=description, extra={"metavar": metavar})


def max_characters(most: int, least: int = 0) -> Meta:
    return Meta(extra_json_schema={"maxLength": most} | ({"minLength": least} if least else {}))


def max_items(most: int) -> Meta:
    return Meta(extra_json_schema={"maxItems": most})


Limit = Annotated[int, Meta(ge=1, le=1000)]
Since = Annotated[str | None, about("Such as 12h, 22:00, yesterday or 2026-09-01.", "TIME")]
Name = Annotated[str, max_characters(MAX_NAME, least=1)]
Body = Annotated[
    str, max_characters(limits.MAX_BODY_BYTES), Meta(description="Its limit counts bytes of UTF-8.")
]
# Commands, MCP tools and the client take paths, and put the ids of their uploads here.
Uploads = Annotated[
    Sequence[str], max_items(limits.MAX_ATTACHMENTS), Meta(description="The ids of uploads.")
]
SendKey = Annotated[str, max_characters(limits.MAX_SEND_KEY, least=1)]

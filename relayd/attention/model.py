"""This module defines an item that waits for a person, as `--json` and the HTTP API promise it."""

import hashlib
from typing import Annotated, Literal

import msgspec

from relayd.common.schema_types import Request, about

# The list has this order.
AttentionKind = Literal["approval", "prompt", "died", "stalled", "paused", "problem", "mail"]


class AttentionItem(msgspec.Struct, frozen=True, kw_only=True):
    id: str
    kind: AttentionKind
    node: str
    seat: str | None = None
    since: str
    text: str  # It holds no body and no command, so it may leave the fleet.
    next_step: str
    team: str | None = None
    detail: str | None = None  # the command, the request's text or the start of the body
    stale: bool = False  # its node is away, so it may have been settled
    message: str | None = None  # the id of the mail or post
    room: str | None = None  # the id of a post's room


class AttentionQuery(Request):
    team: Annotated[str | None, about("Show only this team.", "TEAM")] = None


def item_id(*facts: object) -> str:
    """The same facts give the same id on every node."""
    return hashlib.sha256(msgspec.msgpack.encode(facts)).hexdigest()[:12]

"""This module defines control between nodes: signals that each go to one node."""

from typing import Annotated

import msgspec

from relayd.control.actions import Result
from relayd_auth.errors import NextStep

HELLO, TICKET, REQUEST, ANSWER, WITHDRAW = (
    f"control.{step}" for step in ("hello", "ticket", "request", "answer", "withdraw")
)
QUERY = "control.query"  # Release 0.1 ignores it.
TICKET_TTL_S = 15.0
UNKNOWN_REQUEST = "The request is not one that this release knows"  # every release says these words

EphemeralPublicKey = Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]


class ControlEnvelope(msgspec.Struct):
    """The ticket is the target's half of the key. It opens one request, and lives in memory."""

    asker: EphemeralPublicKey
    ticket: EphemeralPublicKey | None = None
    sealed: bytes = b""


class ControlReply(msgspec.Struct):
    """A reply holds a result, a refusal, or else the id under which a person is being asked."""

    result: Result | None = None
    status: int | None = None
    cause: str = ""
    next_step: str = ""
    approval: str = ""
    step: NextStep = ()  # `next_step` in parts, for MCP to word; format 1 leaves it out


def context(team: bytes, asker: bytes, target: bytes) -> bytes:
    return team + asker + target

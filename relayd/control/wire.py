"""Control between nodes: signals that each go to one node."""

from typing import Annotated

import msgspec

from relayd.control.actions import Result

HELLO, TICKET, REQUEST, ANSWER, WITHDRAW = (
    f"control.{step}" for step in ("hello", "ticket", "request", "answer", "withdraw")
)
TICKET_LASTS_S = 15.0

PublicHalf = Annotated[bytes, msgspec.Meta(min_length=32, max_length=32)]


class Envelope(msgspec.Struct):
    """The ticket is the target's half of the key. It opens one request, and lives in memory."""

    asker: PublicHalf
    ticket: PublicHalf | None = None
    sealed: bytes = b""


class Answer(msgspec.Struct):
    """A result, a refusal, or with neither the id under which a person is being asked."""

    result: Result | None = None
    status: int | None = None
    cause: str = ""
    next_step: str = ""
    approval: str = ""


def context(team: bytes, asker: bytes, target: bytes) -> bytes:
    return team + asker + target

"""This module defines the invitation token: a team, the inviter's key and a one-time secret."""

import base64
import hashlib
from typing import Self

import msgspec

from relayd_auth.errors import BadInput

_PREFIX = "relayd1-"
_CHECKSUM_BYTES = 4


def _checksum(packed: bytes) -> bytes:
    return hashlib.sha256(packed).digest()[:_CHECKSUM_BYTES]


class Invitation(msgspec.Struct, array_like=True, frozen=True):
    """An invitation lets one node join a team, through the node that made it."""

    team: bytes
    team_name: str
    inviter: bytes
    secret: bytes

    def token(self) -> str:
        packed = msgspec.msgpack.encode(self)
        return _PREFIX + base64.urlsafe_b64encode(packed + _checksum(packed)).decode().rstrip("=")

    @classmethod
    def parse(cls, token: str) -> Self:
        unwrapped = "".join(token.split())
        try:
            content = base64.urlsafe_b64decode(unwrapped.removeprefix(_PREFIX) + "==")
            packed = content[:-_CHECKSUM_BYTES]
            if content[-_CHECKSUM_BYTES:] != _checksum(packed):
                raise ValueError("checksum")
            return msgspec.msgpack.decode(packed, type=cls)
        except ValueError:
            raise BadInput(
                "That is not an invitation, or it was cut short or mistyped.",
                f"Paste the whole output of `relayd team invite`; it starts with {_PREFIX}",
            ) from None

"""This module names a team's streams and subjects, so that the broker learns nothing from them."""

import hmac

import msgspec

_TOKEN_BYTES = 12


class BrokerNames:
    """Each name is a hash keyed by the team's id, which only members and invitations hold."""

    def __init__(self, team: bytes) -> None:
        self._team = team

    def token(self, *parts: bytes | str) -> str:
        packed = msgspec.msgpack.encode(["relayd.broker.name.1", *parts])
        return hmac.digest(self._team, packed, "sha256")[:_TOKEN_BYTES].hex()

    def stream(self, purpose: str) -> str:
        return f"relayd-{self.token(purpose)}"

    def subject(self, purpose: str, *parts: bytes | str) -> str:
        tokens = (self.token(purpose, part) for part in parts)
        return ".".join(["relayd", self.token(purpose), *tokens])

    def wildcard(self, purpose: str, *parts: bytes | str) -> str:
        """Match every subject that has these parts and at least one more."""
        return f"{self.subject(purpose, *parts)}.>"

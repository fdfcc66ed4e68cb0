"""This module defines policy rules, and finds the one that decides a request. It does no I/O."""

from collections.abc import Iterable
from typing import Literal

import msgspec

ANY = "*"
# These make a person this machine's owner, so a rule grants one only by naming it.
OWNER_OPERATIONS = ("approve", "answer", "instruct")
Effect = Literal["allow", "ask", "deny"]
_STRONGEST_FIRST: tuple[Effect, ...] = ("deny", "ask", "allow")


class AccessRequest(msgspec.Struct, frozen=True):
    """Teams are ids and nodes are keys, in hex: names confer nothing."""

    op: str
    team: str
    seat: str
    node: str
    target: str


class PolicyRule(msgspec.Struct, frozen=True):
    """A rule allows, denies or asks about the requests that match its pattern."""

    effect: Effect
    pattern: AccessRequest  # any part may be ANY
    expires: float | None = None

    def has_expired(self, now: float) -> bool:
        return self.expires is not None and now >= self.expires

    def matches(self, request: AccessRequest) -> bool:
        if request.op in OWNER_OPERATIONS and self.pattern.op == ANY and self.effect != "deny":
            return False
        parts = zip(*map(msgspec.structs.astuple, (self.pattern, request)), strict=True)
        return all(wanted in (ANY, given) for wanted, given in parts)


def deciding_rule(
    rules: Iterable[PolicyRule], request: AccessRequest, now: float
) -> PolicyRule | None:
    """None means deny."""
    matching = [rule for rule in rules if rule.matches(request) and not rule.has_expired(now)]
    return min(matching, key=lambda rule: _STRONGEST_FIRST.index(rule.effect), default=None)

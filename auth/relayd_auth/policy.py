"""Policy rules, and the decision that they give. This does no I/O."""

from collections.abc import Iterable
from typing import Literal

import msgspec

ANY = "*"
Effect = Literal["allow", "ask", "deny"]
_STRONGEST_FIRST: tuple[Effect, ...] = ("deny", "ask", "allow")


class Question(msgspec.Struct, frozen=True):
    """Teams are ids and nodes are keys, in hex: names confer nothing."""

    op: str
    team: str
    seat: str
    node: str
    target: str


class Rule(msgspec.Struct, frozen=True):
    effect: Effect
    pattern: Question  # any part may be ANY
    expires: float | None = None

    def has_expired(self, now: float) -> bool:
        return self.expires is not None and now >= self.expires

    def matches(self, question: Question) -> bool:
        parts = zip(*map(msgspec.structs.astuple, (self.pattern, question)), strict=True)
        return all(wanted in (ANY, given) for wanted, given in parts)


def deciding_rule(rules: Iterable[Rule], question: Question, now: float) -> Rule | None:
    """None means deny."""
    matching = [rule for rule in rules if rule.matches(question) and not rule.has_expired(now)]
    return min(matching, key=lambda rule: _STRONGEST_FIRST.index(rule.effect), default=None)

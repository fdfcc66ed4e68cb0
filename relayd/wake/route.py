"""This module defines what every way of reaching an agent provides.

Routes block, so they are run in threads.
"""

from typing import ClassVar, Literal

import msgspec

from relayd.common.home import Home
from relayd.seats.bindings import Binding
from relayd.seats.health import Presence


class RouteProbe(msgspec.Struct, frozen=True, kw_only=True):
    usable: bool
    evidence: str  # a few words: what was verified, or why it is not usable
    presence: Presence | None = None
    hold: bool = False  # usable, but not now, as when a person has half typed a prompt
    fix: str | None = None  # set when the route ought to work, which makes its failure a fault
    may_pass: bool = False  # that fault often ends by itself in seconds
    brief: bool = False  # only a short text fits, as in a small pane
    mismatch: bool = False  # the agent is not the one that was bound, so no route may be used
    harness: str | None = None  # where the route has recognised one that the binding lacks


class DeliveryResult(msgspec.Struct, frozen=True):
    """A text is `taken` if the agent was seen to take it, and `sent` with no evidence yet.

    If it is `held`, nothing was written.
    """

    outcome: Literal["taken", "sent", "held", "failed"]
    reason: str = ""


class WakeRoute:
    name: ClassVar[str]
    kind: ClassVar[Literal["native", "pane", "passive"]]  # a passive one cannot start a turn

    def probe(self, home: Home, binding: Binding) -> RouteProbe | None:
        """Only looks. None if this route has nothing to do with that agent."""
        raise NotImplementedError

    def deliver(self, home: Home, binding: Binding, text: str) -> DeliveryResult:
        """Verify the target again, and hand the text over once."""
        raise NotImplementedError

    def resume(self, home: Home, binding: Binding, text: str) -> None:
        """Finish handing over a notice that was `sent`, if that stopped half way."""

    def was_taken(self, home: Home, binding: Binding, mark: str) -> bool:
        """Whether the agent has by now taken a text that was `sent` with this mark in it."""
        return False

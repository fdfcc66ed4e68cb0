"""What each node last said of its agents, as a file that any process can read."""

from typing import Annotated, Literal

import msgspec

from relayd.home import Home
from relayd.wake.route import Presence
from relayd_sync.caches import read_cache

MAX_TEXT = 500
Text = Annotated[str, msgspec.Meta(max_length=MAX_TEXT)]


class Health(msgspec.Struct, frozen=True, kw_only=True):
    generation: int
    state: Literal["here", "broken"]
    harness: Text | None = None
    presence: Presence | None = None
    route: Text | None = None
    reason: Text
    fix: Text | None = None


class Word(msgspec.Struct):
    """One node's bound seats in one team. A seat that is not named has no agent."""

    at: float
    seats: dict[str, Health]


Words = dict[bytes, dict[bytes, Word]]  # team, then node


def read_words(home: Home) -> Words:
    return read_cache(home.seat_report, Words)

"""This module keeps what each node last said of its agents, as a file that any process can read."""

from typing import Annotated, Literal

import msgspec

from relayd.common.home import Home
from relayd_sync.storage.events import WallMs
from relayd_sync.util.cache_files import read_cache

# It is `waiting` on a person, as at a dialog, and `limited` by its model's provider.
Presence = Literal["idle", "thinking", "waiting", "limited"]

MAX_TEXT = 500
ShortText = Annotated[str, msgspec.Meta(max_length=MAX_TEXT)]


class UsageLimit(msgspec.Struct, frozen=True):
    """A provider has refused an agent's turns since this time, in the harness's own words."""

    words: ShortText
    since_ms: WallMs


class Stall(msgspec.Struct, frozen=True):
    """A stall says why an agent at rest has left mail unread, and what a person can do."""

    why: ShortText
    fix: ShortText
    since_ms: WallMs


class SeatHealth(msgspec.Struct, frozen=True, kw_only=True):
    generation: int
    state: Literal["here", "broken"]
    harness: ShortText | None = None
    presence: Presence | None = None
    route: ShortText | None = None
    reason: ShortText
    fix: ShortText | None = None
    limit: UsageLimit | None = None  # set while its presence is `limited`
    stall: Stall | None = None
    waiting_for: ShortText | None = None  # the tool that its dialog is about
    waiting_since_ms: WallMs | None = None
    broken_since_ms: WallMs | None = None
    since_ms: WallMs | None = None  # of this state and presence


class HealthReport(msgspec.Struct):
    """A report covers one node's bound seats in one team. A seat that is not named has no agent."""

    at: float
    seats: dict[str, SeatHealth]


HealthReports = dict[bytes, dict[bytes, HealthReport]]  # team, then node


def read_health_reports(home: Home) -> HealthReports:
    return read_cache(home.seat_report, HealthReports)

"""This module adds to an agent's health its usage limit, and why its mail stays unread."""

from typing import NamedTuple

from msgspec.structs import replace

from relayd.common.times import local_time, rfc3339
from relayd.seats.health import MAX_TEXT, SeatHealth, Stall, UsageLimit
from relayd.wake.reminders import Told

_UNREACHABLE_MS = 20_000  # a route can take a few seconds to appear
_HELD_MS = 60_000  # a person may be in the middle of a prompt
_TURN_STARTS_MS = 2000  # for the turn that a notice began to show


class UnreadState(NamedTuple):
    """The store says this of one agent's mail."""

    waiting: bool = False  # some mail that wakes is unread
    due: bool = False  # a notice may be sent now
    told: Told = Told()
    paused: bool = False
    limit: UsageLimit | None = None


def with_limit(health: SeatHealth, limit: UsageLimit | None) -> SeatHealth:
    if limit is None or health.presence not in (None, "idle", "limited"):
        return health
    reason = f"limited since {local_time(rfc3339(limit.since_ms))}: {limit.words}"
    reason = health.reason if health.state == "broken" else reason[:MAX_TEXT]
    return replace(health, presence="limited", limit=limit, reason=reason)


def find_stall(
    health: SeatHealth, backlog: UnreadState, *, reachable: bool, since_ms: int, now_ms: int
) -> Stall | None:
    """`since_ms` is when the agent was first seen at rest with this mail unread."""
    waited_ms, told = now_ms - since_ms, backlog.told
    if backlog.paused:
        why, fix = "its wake budget is spent", "Run `relayd wake resume` on its machine."
    elif health.limit:
        why = f"it has met a usage limit ({health.limit.words})"
        fix = "It is tried again every few minutes. Any prompt that works ends the wait."
    elif told.times > 1 and waited_ms >= _TURN_STARTS_MS:
        why = f"it was told {told.times} times"
        fix = "Look at its screen: its turns may be failing, or it may lack the relayd tools."
    elif not reachable and waited_ms >= _UNREACHABLE_MS:
        why, fix = "nothing can wake it", "Give it any prompt, or ask it to read its inbox."
    elif backlog.due and waited_ms >= _HELD_MS:
        why = f"it cannot be woken now ({health.reason})"
        fix = "Look at its screen, and send or clear what is typed there."
    else:
        return None
    return Stall(why[:MAX_TEXT], fix, since_ms)

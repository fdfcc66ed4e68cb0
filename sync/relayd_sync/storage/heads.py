"""This module picks the tips that a new event must name, so that its size is not the team's."""

from collections.abc import Sequence

import msgspec

from relayd_sync.storage import events
from relayd_sync.storage.branches import Branch
from relayd_sync.storage.database import Database

_FEW_TIPS = 3  # So few are cheaper to name than to look into.
_LOOK_AHEAD = 4
_MAX_READ_BYTES = 64 * 1024


def uncited_tips(db: Database, branches: Sequence[Branch]) -> set[bytes]:
    """The tips of these branches, less those that a held event is seen to name as a parent.

    Leaving those out changes no event's ancestors. The first event to name a tip nearly always
    arrives soon after it, so only those are read; a tip that is missed is just named again.
    """
    tips = {branch.tip_id for branch in branches}
    if len(tips) > _FEW_TIPS:
        nearby = {b.tip_pos + step for b in branches for step in range(_LOOK_AHEAD + 1)}
        for raw in db.column(
            "SELECT raw FROM events WHERE pos IN (SELECT value FROM json_each(?))"
            " AND length(raw) <= ?",
            msgspec.json.encode(nearby).decode(),
            _MAX_READ_BYTES,
        ):
            if not events.is_stub(raw):  # Other nodes may hold the event, with other parents.
                tips.difference_update(events.decode(raw).deps)
    return tips

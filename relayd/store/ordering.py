"""This module keeps events in display order, which recovers from a wrong clock.

It is normally the order of hybrid times. But one event from a fast clock drags the hybrid time of
all that follow into the future, where it only counts steps. So an event that is written well
behind its hybrid time is shown at its wall time, and takes along every ancestor that claims to be
later. Events that end up at one time keep the order of their hybrid times.

This depends only on the set of events. It decides what is shown first, never what counts.
"""

from typing import NamedTuple

from relayd.store.payloads import all_features
from relayd_sync.storage import events
from relayd_sync.storage.log import Log, LogEntry

TOLERATED_SKEW_S = 60
_EARLIEST_MS = 1_735_689_600_000  # a clock that says it is before 2025 was never set
_BATCH_ROWS = 32

# A team whose clocks have always agreed has no rows here.
SCHEMA = """
CREATE TABLE retimed (
    pos INTEGER PRIMARY KEY, team BLOB NOT NULL,
    time INTEGER NOT NULL, hlc INTEGER NOT NULL, id BLOB NOT NULL,
    slot INTEGER  -- the time, or just after the slot before it
);
CREATE INDEX retimed_in_order ON retimed (team, time, hlc, id);
"""


class _SortKey(NamedTuple):
    time: int
    hlc: int
    id: bytes


def update_display_order(log: Log, entry: LogEntry) -> None:
    """Put an event that has just been applied in display order."""
    event, time = entry.event, entry.event.wall_ms * 1000
    if event.hlc - time <= TOLERATED_SKEW_S * 1_000_000 or event.wall_ms < _EARLIEST_MS:
        return
    touched: list[_SortKey] = []
    pending = [entry.id]
    while pending:
        event_id = pending.pop()
        pos, hlc, was = log.db.row(
            "SELECT pos, events.hlc, time FROM events LEFT JOIN retimed USING (pos)"
            " WHERE events.id = ?",
            event_id,
        )
        if hlc >= time and (was is None or was > time):
            row = (pos, entry.team, time, hlc, event_id)
            log.db.run("REPLACE INTO retimed VALUES (?, ?, ?, ?, ?, NULL)", *row)
            touched += [_SortKey(time, hlc, event_id), _SortKey(was or time, hlc, event_id)]
            raw = log.db.value("SELECT raw FROM events WHERE pos = ?", pos)
            pending += events.decode(raw).parents
    if touched:
        _renumber(log, entry.team, min(touched), max(touched))


def earliest_change(log: Log, after: int) -> int | None:
    """The earliest time that the events past this position have moved anything to."""
    found: int | None = log.db.value("SELECT min(time) FROM retimed WHERE pos > ?", after)
    return found


def _renumber(log: Log, team: bytes, first: _SortKey, last: _SortKey) -> None:
    """Give out slots from `first` on, until one past `last` is right already."""
    *start, slot = log.db.row(
        "SELECT time, hlc, id, slot FROM retimed WHERE team = ? AND (time, hlc, id) < (?, ?, ?)"
        " ORDER BY time DESC, hlc DESC, id DESC LIMIT 1",
        *(team, *first),
    ) or (0, 0, b"", 0)
    rank = _SortKey(*start)
    while rows := log.db.rows(
        "SELECT time, hlc, id, pos, slot FROM retimed WHERE team = ?"
        " AND (time, hlc, id) > (?, ?, ?) ORDER BY time, hlc, id LIMIT ?",
        *(team, *rank, _BATCH_ROWS),
    ):
        for time, hlc, event_id, pos, was in rows:
            rank, slot = _SortKey(time, hlc, event_id), max(time, slot + 1)
            if slot != was:
                log.db.run("UPDATE retimed SET slot = ? WHERE pos = ?", slot, pos)
                # Its hybrid time is the limit, since a descendant may be shown right after that.
                for each in all_features():
                    if each.retime:
                        each.retime(log, pos, event_id, min(slot, hlc))
            elif rank > last:
                return

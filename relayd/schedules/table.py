"""This module stores schedules. They stay on the node that made them, so only it sends them."""

import msgspec

from relayd.mail.sending import Draft
from relayd.store.node import Node

TABLES = """
CREATE TABLE schedules (
    id TEXT PRIMARY KEY, team BLOB NOT NULL, seat TEXT NOT NULL, due_ms INTEGER, last_ms INTEGER,
    planned_ms INTEGER, failure TEXT, in_doubt INTEGER NOT NULL DEFAULT 0, plan BLOB NOT NULL
);
"""
HAS_SENT = "instr(?1, 'schedule ' || id) = 1"  # the message with that send key


class SchedulePlan(msgspec.Struct, frozen=True):
    """This is the part of a schedule that never changes."""

    draft: Draft
    cron: str | None
    zone: str | None
    by_helper: bool
    by_key: bool


class StoredSchedule(msgspec.Struct, frozen=True):
    id: str
    team: bytes
    seat: str
    due_ms: int | None  # None: it failed, and is not tried again
    last_ms: int | None  # when it last fell due, by the clock of that moment
    planned_ms: int | None  # what the clock said when a cron expression gave `due_ms`
    failure: str | None
    in_doubt: bool  # it may have been sent after the backup that this store comes from
    plan: SchedulePlan


def select(node: Node, condition: str = "1", *values: object) -> list[StoredSchedule]:
    """The soonest first."""
    query = f"SELECT * FROM schedules WHERE {condition} ORDER BY due_ms, id"
    return [
        msgspec.convert(
            dict(zip(StoredSchedule.__struct_fields__, row, strict=True))
            | {"in_doubt": bool(row[-2]), "plan": msgspec.msgpack.decode(row[-1])},
            StoredSchedule,
        )
        for row in node.db.rows(query, *values)
    ]


def save(node: Node, schedule: StoredSchedule) -> None:
    *columns, plan = msgspec.structs.astuple(schedule)
    row = (*columns, msgspec.msgpack.encode(plan))
    node.db.run("REPLACE INTO schedules VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)", *row)


def delete(node: Node, schedule: StoredSchedule) -> None:
    node.db.run("DELETE FROM schedules WHERE id = ?", schedule.id)


def doubt_overdue(node: Node) -> None:
    """A restore calls this, since the backup cannot know what was sent after it was made."""
    node.db.run("UPDATE schedules SET in_doubt = 1 WHERE due_ms <= ?", node.now_ms())


def delete_sender_of(node: Node, team: bytes, seat: str, send_key: str | None) -> None:
    """After its message is erased, a schedule that repeats would send the text again."""
    node.db.run(
        f"DELETE FROM schedules WHERE team = ?2 AND seat = ?3 AND {HAS_SENT}", send_key, team, seat
    )

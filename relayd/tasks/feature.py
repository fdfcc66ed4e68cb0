"""This module gives the store the event kinds, tables and hooks of tasks."""

from relayd.store.payloads import Feature
from relayd.tasks import tables, work_events
from relayd.tasks.claims_seen import ClaimsSeen, confirm_claims
from relayd.tasks.events import TaskChanged, erase_step
from relayd.tasks.work_events import BundleAnswered, BundleRequested, WorkRecorded
from relayd_sync.storage.log import Log


def _retime(log: Log, pos: int, event_id: bytes, time: int) -> None:
    log.db.run("UPDATE tasks SET hlc = ? WHERE id = ?", time, event_id)


FEATURE = Feature(
    (TaskChanged, ClaimsSeen, WorkRecorded, BundleRequested, BundleAnswered),
    (*tables.TABLES, *work_events.TABLES),
    tables.SCHEMA + work_events.SCHEMA,
    after_ingest=confirm_claims,
    retime=_retime,
    on_erase=erase_step,
    # These answer others' events. They are cheap, so that a flood's target stays within its limit.
    weights={"task.seen": 0.2},
)

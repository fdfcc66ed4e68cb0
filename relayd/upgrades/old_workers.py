"""This module finds the workers of an earlier release, which cannot write to a migrated store."""

from contextlib import closing

import msgspec

from relayd.common.home import Home
from relayd.seats.bindings import Binding, is_gone
from relayd.seats.recognition import WORKER
from relayd.store.node import STORE_VERSION
from relayd.workers.attempts import Attempts
from relayd_auth.errors import Refused
from relayd_sync.storage.database import Database


def require_idle_workers(home: Home) -> list[str]:
    """Return their seats. One that runs a job could not record its end, and would repeat it."""
    with closing(Database(home.store)) as db:
        if db.value("PRAGMA user_version") >= STORE_VERSION:
            return []
        for seat, packed in db.rows("SELECT seat, attempts FROM work_attempts"):
            run = msgspec.msgpack.decode(packed, type=Attempts).running
            if run and run.liveness() == "alive":
                raise Refused(
                    f"The worker {seat} is running a job, which an upgrade would make it repeat.",
                    "Nothing was changed. Let the job end or stop the worker, and try again.",
                )
        rows = db.column("SELECT binding FROM bindings WHERE ended IS NULL")
    seated = (msgspec.msgpack.decode(packed, type=Binding) for packed in rows)
    return [b.seat for b in seated if b.harness == WORKER and not is_gone(home, b.process)]

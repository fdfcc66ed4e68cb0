"""This module runs the daemon's automatic backups, and removes old files."""

import asyncio
import logging
from contextlib import suppress

from relayd.common.home import Home
from relayd.common.times import parse_duration
from relayd.daemon.runtime import Runtime
from relayd.files.pruning import prune_by_age
from relayd.maintenance import backup_store, backups
from relayd_auth.errors import BadInput, RelaydError
from relayd_sync.storage.database import explain

logger = logging.getLogger("relayd")

_FIRST_CHECK_S = 60.0  # after the catch-up that follows a start
_CHECK_EVERY_S = 600.0
_PRUNE_EVERY_S = 3600.0


def schedule_backups(runtime: Runtime) -> None:
    home, period = runtime.home, _CHECK_EVERY_S
    with suppress(RelaydError, OSError):  # bad settings stop no mail; the job reports them
        period = min(period, parse_duration(backups.settings(home).every))

    async def step() -> float:
        await _back_up_if_due(home)
        return period

    runtime.jobs.start("backing up", step, delay_s=min(period, _FIRST_CHECK_S))


def schedule_pruning(runtime: Runtime) -> None:
    async def step() -> float:
        with suppress(BadInput):  # `status` reports bad settings.
            if count := (await runtime.store.read(prune_by_age)).removed.count:
                logger.info("removed %d files that were past their age", count)
        return _PRUNE_EVERY_S

    runtime.jobs.start("removing old files", step, delay_s=_FIRST_CHECK_S)


async def _back_up_if_due(home: Home) -> None:
    try:
        if made := await asyncio.to_thread(backups.back_up_if_due, home):
            logger.info("backed up %d events to %s", made.events, made.file)
        backup_store.clear_failure(home)
    except Exception as error:
        explained = explain(error)
        cause = explained.cause if explained else repr(error)
        if cause != backup_store.last_failure(home):
            logger.error("the backup failed: %s", cause, exc_info=explained is None)
        backup_store.record_failure(home, cause)

"""The daemon's automatic backups."""

import asyncio
import logging
from contextlib import suppress
from datetime import UTC, datetime, timedelta

from relayd.daemon.supervisor import Daemon
from relayd.home import Home
from relayd.times import parse_duration
from relayd.upkeep import backups, shelf
from relayd_auth.errors import RelaydError
from relayd_sync.database import explain

logger = logging.getLogger("relayd")

_FIRST_LOOK_S = 60.0  # after the catch-up that follows a start
_LOOK_EVERY_S = 600.0


def schedule_backups(daemon: Daemon) -> None:
    home, period = daemon.runtime.home, _LOOK_EVERY_S
    with suppress(RelaydError, OSError):  # bad settings stop no mail; the job reports them
        period = min(period, parse_duration(backups.settings(home).every))
    first = datetime.now(UTC) + timedelta(seconds=min(period, _FIRST_LOOK_S))
    daemon.scheduler.add_job(_look, "interval", [home], seconds=period, next_run_time=first)


async def _look(home: Home) -> None:
    try:
        if made := await asyncio.to_thread(backups.back_up_if_due, home):
            logger.info("backed up %d events to %s", made.events, made.file)
        shelf.clear_failure(home)
    except Exception as error:
        explained = explain(error)
        cause = explained.cause if explained else repr(error)
        if cause != shelf.failure(home):
            logger.error("the backup failed: %s", cause, exc_info=explained is None)
        shelf.note_failure(home, cause)

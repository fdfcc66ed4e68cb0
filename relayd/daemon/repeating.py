"""Work that the daemon does again whenever something has changed."""

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import NoReturn

from relayd_sync.database import explain
from relayd_sync.worker import Pulse

logger = logging.getLogger("relayd")

Job = Callable[[], Awaitable[float | None]]  # it may return how soon it is due even with no change


async def on_each_change(
    changed: Pulse, job: Job, failure: str, *, gather_s: float, retry_s: float = 60.0
) -> NoReturn:
    """Run the job now, and after each beat. Beats within `gather_s` make one run."""
    while True:
        seen = changed.count
        try:
            due_in_s = await job()
        except Exception as error:
            is_bug = explain(error) is None
            level = logging.ERROR if is_bug else logging.WARNING
            logger.log(level, "%s: %r", failure, error, exc_info=is_bug)
            await asyncio.sleep(retry_s)
        else:
            await changed.after(seen, due_in_s)
            await asyncio.sleep(gather_s)

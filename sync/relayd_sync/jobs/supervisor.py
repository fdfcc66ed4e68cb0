"""This module supervises the daemon's named, repeating jobs.

A job is one step, which runs again after a notification or after the delay that it returns. All
delays are on the monotonic clock, so a step of the wall clock neither stops nor floods a job.
"""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable

import msgspec

from relayd_sync.jobs.report import JobFailure, JobReport
from relayd_sync.storage.async_store import LAZY_WAKE_S, Notifier
from relayd_sync.storage.database import explain
from relayd_sync.util.cache_files import write_cache
from relayd_sync.util.tasks import BackgroundTasks

logger = logging.getLogger("relayd")

# A step returns how soon it is due again, or None to wait for a notification.
JobStep = Callable[[], Awaitable[float | None]]

FIRST_BACKOFF_S = 1.0
MAX_BACKOFF_S = 30.0
# A bug that a retry got past is still shown for this long, or nobody would learn of it.
BUG_IS_SHOWN_S = 600.0
_BUG_STEP = "The traceback is in daemon.log, in relayd's home. Please report it as a bug."


class JobSupervisor:
    """A job that fails is restarted with back-off, and is in the report until it recovers."""

    def __init__(self, report_path: str) -> None:
        self._path = report_path
        self._failures: dict[str, JobFailure] = {}
        self._shown_until: dict[str, float] = {}
        self._changed = Notifier()
        self._tasks = BackgroundTasks()
        self._write_report()  # An earlier daemon's failures are not this one's.
        self.start("reporting failed jobs", self._publish, on=self._changed)

    def start(
        self,
        name: str,
        step: JobStep,
        *,
        on: Notifier | None = None,
        gather_s: float = 0.0,
        delay_s: float = 0.0,
    ) -> asyncio.Task[None]:
        """Run the step after `delay_s`. Notifications within `gather_s` make one run."""
        return self._tasks.start(self._supervise(name, step, on or Notifier(), gather_s, delay_s))

    def every(self, seconds: float, name: str, work: Callable[[], Awaitable[None]]) -> None:
        async def step() -> float:
            await work()
            return seconds

        self.start(name, step, delay_s=seconds)

    def report_one_off(self, error: BaseException, name: str = "serving a request") -> None:
        """Show the failure of a task that is not run again. A lost client is no failure."""
        if not isinstance(error, ConnectionError):
            self._fail(name, error)
            self._shown_until[name] = time.monotonic() + BUG_IS_SHOWN_S
            self._recover(name)

    async def stop(self, seconds: float) -> None:
        await self._tasks.stop(seconds)

    async def _supervise(
        self, name: str, step: JobStep, changed: Notifier, gather_s: float, delay_s: float
    ) -> None:
        backoff_s = FIRST_BACKOFF_S
        try:
            await asyncio.sleep(delay_s)
            while True:
                seen = changed.count
                try:
                    due_in_s = await step()
                except Exception as error:
                    self._fail(name, error)
                    await asyncio.sleep(backoff_s)
                    backoff_s = min(backoff_s * 2, MAX_BACKOFF_S)
                else:
                    backoff_s = FIRST_BACKOFF_S
                    self._recover(name)
                    await changed.wait(seen, due_in_s, lazy=gather_s > 2 * LAZY_WAKE_S)
                    await asyncio.sleep(gather_s)
        finally:
            self._recover(name)  # A job that is no longer wanted is not failing.

    def _fail(self, name: str, error: BaseException) -> None:
        if explained := explain(error):
            cause, next_step = explained.cause, explained.next_step
        else:
            cause, next_step = f"Internal error: {error!r}."[:300], _BUG_STEP
            self._shown_until[name] = time.monotonic() + BUG_IS_SHOWN_S
        earlier = self._failures.get(name)
        if earlier is None or earlier.cause != cause:
            logger.error("%s failed: %s", name, cause, exc_info=None if explained else error)
        self._failures[name] = JobFailure(cause, next_step, earlier.count + 1 if earlier else 1)
        self._changed.notify()

    def _recover(self, name: str) -> None:
        if (failure := self._failures.get(name)) and not failure.recovered:
            failure.recovered = True
            self._changed.notify()

    async def _publish(self) -> float | None:
        now = time.monotonic()
        self._shown_until = {name: at for name, at in self._shown_until.items() if at > now}
        self._failures = {
            name: failure
            for name, failure in self._failures.items()
            if not failure.recovered or name in self._shown_until
        }
        if not self._write_report():
            return FIRST_BACKOFF_S
        return min(self._shown_until.values()) - now if self._shown_until else None

    def _write_report(self) -> bool:
        return write_cache(self._path, msgspec.msgpack.encode(JobReport(self._failures)))

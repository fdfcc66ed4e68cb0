"""This module gives an event loop the store: several threads read, and one commits in groups."""

import asyncio
from collections.abc import Callable, Iterable
from functools import partial
from typing import Any, Generic, TypeVar

from relayd_sync.storage import commit_notify
from relayd_sync.storage.log import Log
from relayd_sync.util.threads import StoreThreads

L = TypeVar("L", bound=Log, covariant=True)
T = TypeVar("T")

READERS = 4  # Each has its own connection, so a slow read does not hold up the others.
LAZY_WAKE_S = 0.015  # A message crosses a link in less.
_DEFER_S = 0.003  # Those who waited for the commit read it first.
_SETTLED_READS = 3  # A busy store always has something deferred.

_Waiters = dict[asyncio.Future[None], None]  # in the order of their coming
_WriteGroup = list[tuple[Callable[[Any], Any], asyncio.Future[Any]]]


class Notifier:
    """A notifier wakes every waiter. Read `count` before checking, and none is missed."""

    def __init__(self) -> None:
        self.count = 0
        self.listeners: set[Callable[[], None]] = set()
        self._waiters: _Waiters = {}
        self._lazy_waiters: _Waiters = {}

    def notify(self) -> None:
        self.count += 1
        _wake(self._waiters)
        if lazy := self._lazy_waiters:
            self._lazy_waiters = {}
            asyncio.get_running_loop().call_later(LAZY_WAKE_S, _wake, lazy)
        for listener in self.listeners:
            listener()

    async def wait(self, count: int, seconds: float | None = None, *, lazy: bool = False) -> None:
        """A lazy waiter is woken a little later, when the urgent ones have had the loop."""
        if self.count != count:
            return
        loop, waiters = asyncio.get_running_loop(), self._lazy_waiters if lazy else self._waiters
        woken: asyncio.Future[None] = loop.create_future()
        waiters[woken] = None
        timer = None if seconds is None else loop.call_later(seconds, _wake, [woken])
        try:
            await woken
        finally:
            waiters.pop(woken, None)
            if timer:
                timer.cancel()


def _wake(waiters: Iterable[asyncio.Future[None]]) -> None:
    for waiter in waiters:
        if not waiter.done():
            waiter.set_result(None)


def _succeed(done: asyncio.Future[T], result: T) -> None:
    if not done.cancelled():
        done.set_result(result)


def _fail(done: asyncio.Future[Any], error: Exception) -> None:
    if not done.cancelled():
        # A future refuses StopIteration, and would never end.
        done.set_exception(RuntimeError(repr(error)) if type(error) is StopIteration else error)


class AsyncStore(Generic[L]):
    """This runs store jobs on threads, so that they never block the event loop."""

    def __init__(self, open_log: Callable[[], L], listener_folder: str) -> None:
        self.changed = Notifier()
        self.deferred_failed = Notifier()
        # Runs on the writing thread after each commit; what it returns runs on the loop.
        self.prefetch: Callable[[Log], Callable[[], None] | None] = lambda log: None
        self._loop = asyncio.get_running_loop()
        self._writer = open_log()
        self._readers = [open_log() for _ in range(READERS)]
        # The reader that was used last has the warmest cache.
        self._idle_readers = list(self._readers)
        self.key = self._writer.key
        self._reading = StoreThreads(READERS, "store-read")
        self._writing = StoreThreads(1, "store-write")
        self._queue: _WriteGroup = []
        self._is_committing = self._is_closed = False
        self._deferred: list[Callable[[Log], None]] = []
        self._deferred_count = self._settled_count = 0
        self._settled = Notifier()
        self._writer.defer = self._defer
        self._data_version = 0
        self._commits = commit_notify.CommitListener(listener_folder)
        self._writer.on_commit = lambda: commit_notify.notify(
            listener_folder, skip=self._commits.path
        )
        self._loop.add_reader(self._commits, self._on_commit_elsewhere)

    async def read(self, job: Callable[[L], T]) -> T:
        """The job must keep nothing that holds its log, which another thread may use next."""
        return await self._run_on(self._reading, partial(self._read, job))

    async def write(self, job: Callable[[L], T]) -> T:
        """Run the job all or nothing, and return once it is on disk."""
        return await self._enqueue(job)

    async def settled(self) -> None:
        """Wait for the work that the commits so far have deferred."""
        count = self._deferred_count
        while self._settled_count < count:
            await self._settled.wait(self._settled.count)

    async def read_settled(self, job: Callable[[L], T]) -> T:
        """As `read`, but a commit is seen together with the work that it deferred."""
        for _ in range(_SETTLED_READS):
            await self.settled()
            count = self._settled_count
            found = await self.read(job)
            if self._deferred_count == count:
                break
        return found

    async def until(self, query: Callable[[L], T | None], seconds: float) -> T | None:
        """Look again after each change. None if the time runs out."""
        deadline = self._loop.time() + seconds
        while True:
            seen = self.changed.count
            found, left = await self.read(query), deadline - self._loop.time()
            if found is not None or left <= 0:
                return found
            await self.changed.wait(seen, left)

    async def check_for_changes(self) -> None:
        """Catch a commit whose writer died before it notified listeners."""
        # The number belongs to one connection, and the writer's counts only others' commits.
        query = partial(self._writer.db.value, "PRAGMA data_version")
        version = await self._run_on(self._writing, query)
        if version != self._data_version:
            self._data_version = version
            self.changed.notify()

    async def shrink_cache(self) -> None:
        """A catch-up enlarges the writer's cache, and does so again if it is still going on."""
        await self._run_on(self._writing, self._writer.db.resize_cache)

    def close(self) -> None:
        self._loop.remove_reader(self._commits)
        self._commits.close()
        self._is_closed = True
        logs = [*self._readers, self._writer]
        for log in logs:
            log.db.interrupt()
        self._reading.stop()
        self._writing.stop()
        for log in logs:
            log.db.close()

    def _run_on(self, threads: StoreThreads, job: Callable[[], T]) -> asyncio.Future[T]:
        if self._is_closed:
            raise RuntimeError("The store is closed.")
        done: asyncio.Future[T] = self._loop.create_future()

        def run() -> None:
            if self._is_closed or done.cancelled():
                return
            try:
                self._loop.call_soon_threadsafe(_succeed, done, job())
            except Exception as error:
                self._loop.call_soon_threadsafe(_fail, done, error)

        threads.submit(run)
        return done

    def _read(self, job: Callable[[L], T]) -> T:
        reader = self._idle_readers.pop()  # There is one for each thread.
        try:
            return job(reader)
        finally:
            self._idle_readers.append(reader)

    def _on_commit_elsewhere(self) -> None:
        self._commits.clear()
        self.changed.notify()

    def _defer(self, job: Callable[[Log], None]) -> None:
        """This runs on the writing thread, so the job is counted before its cause can be read."""
        self._deferred_count += 1
        self._deferred.append(job)

    def _queue_deferred(self, jobs: list[Callable[[Log], None]]) -> None:
        for job in jobs:
            self._enqueue(job).add_done_callback(self._on_deferred_done)

    def _on_deferred_done(self, done: asyncio.Future[None]) -> None:
        self._settled_count += 1
        self._settled.notify()
        if done.exception():
            self.deferred_failed.notify()

    def _enqueue(self, job: Callable[[L], T]) -> asyncio.Future[T]:
        done: asyncio.Future[T] = self._loop.create_future()
        self._queue.append((job, done))
        if not self._is_committing:
            self._is_committing = True
            self._loop.call_soon(self._start_group)
        return done

    def _start_group(self) -> None:
        group, self._queue = self._queue, []
        self._is_committing = bool(group)
        if group and not self._is_closed:
            self._writing.submit(partial(self._write, group))

    def _write(self, group: _WriteGroup) -> None:
        results = self._commit([job for job, _ in group])
        try:
            seen = self.prefetch(self._writer)
        except Exception:  # the commit stands, and a reading thread will meet this again
            seen = None
        deferred, self._deferred = self._deferred, []
        self._loop.call_soon_threadsafe(self._finish_group, group, results, seen, deferred)

    def _finish_group(
        self,
        group: _WriteGroup,
        results: list[Any],
        seen: Callable[[], None] | None,
        deferred: list[Callable[[Log], None]],
    ) -> None:
        if self._is_closed:
            return
        try:
            self.changed.notify()
            if seen:
                seen()
        finally:
            for (_, done), result in zip(group, results, strict=True):
                (_fail if isinstance(result, Exception) else _succeed)(done, result)
            if deferred:
                self._loop.call_later(_DEFER_S, self._queue_deferred, deferred)
            self._start_group()

    def _commit(self, jobs: list[Callable[[L], Any]]) -> list[Any]:
        log = self._writer
        try:
            with log.transaction():
                return [jobs[0](log)] if len(jobs) == 1 else [self._attempt(job) for job in jobs]
        except Exception as error:
            return [error] * len(jobs)

    def _attempt(self, job: Callable[[L], Any]) -> Any:
        try:
            with self._writer.transaction():
                return job(self._writer)
        except Exception as error:
            if not self._writer.db.in_transaction:  # SQLite gave up the whole group
                raise
            return error

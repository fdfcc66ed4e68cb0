"""The store as an event loop sees it: one thread reads, and one commits writes in groups."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from typing import Any, Generic, TypeVar

from relayd_sync import doorbell
from relayd_sync.log import Log

L = TypeVar("L", bound=Log, covariant=True)
T = TypeVar("T")


class Pulse:
    """Wakes every waiter. Read `count` before looking, and no beat after that is missed."""

    def __init__(self) -> None:
        self.count = 0
        self.listeners: set[Callable[[], None]] = set()
        self._next = asyncio.Event()

    def beat(self) -> None:
        self.count += 1
        self._next.set()
        self._next = asyncio.Event()
        for listener in self.listeners:
            listener()

    async def after(self, count: int, seconds: float | None = None) -> None:
        if self.count == count:
            with suppress(TimeoutError):
                async with asyncio.timeout(seconds):
                    await self._next.wait()


class Worker(Generic[L]):
    def __init__(self, open_log: Callable[[], L], bells: str) -> None:
        self.changed = Pulse()
        # Runs on the writing thread after each commit; what it returns runs on the loop.
        self.look_ahead: Callable[[Log], Callable[[], None] | None] = lambda log: None
        self._loop = asyncio.get_running_loop()
        self._reader, self._writer = open_log(), open_log()
        self.key = self._writer.key
        self._reading = ThreadPoolExecutor(1, "store-read")
        self._writing = ThreadPoolExecutor(1, "store-write")
        self._queue: list[tuple[Callable[[Any], Any], asyncio.Future[Any]]] = []
        self._committer: asyncio.Task[None] | None = None
        self._data_version = 0
        self._bell = doorbell.Doorbell(bells)
        self._writer.on_commit = lambda: doorbell.ring(bells, skip=self._bell.path)
        self._loop.add_reader(self._bell, self._answer_bell)

    async def read(self, job: Callable[[L], T]) -> T:
        return await self._loop.run_in_executor(self._reading, job, self._reader)

    async def write(self, job: Callable[[L], T]) -> T:
        """Run the job all or nothing, and return once it is on disk."""
        done: asyncio.Future[T] = self._loop.create_future()
        self._queue.append((job, done))
        if self._committer is None:
            self._committer = asyncio.create_task(self._commit_queue())
        return await done

    async def until(self, look: Callable[[L], T | None], seconds: float) -> T | None:
        """Look again after each change. None if the time runs out."""
        deadline = self._loop.time() + seconds
        while True:
            seen = self.changed.count
            found, left = await self.read(look), deadline - self._loop.time()
            if found is not None or left <= 0:
                return found
            await self.changed.after(seen, left)

    async def check_for_changes(self) -> None:
        """Catch a commit whose writer died before it rang."""
        version = await self.read(lambda log: log.db.value("PRAGMA data_version"))
        if version != self._data_version:
            self._data_version = version
            self.changed.beat()

    def close(self) -> None:
        self._loop.remove_reader(self._bell)
        self._bell.close()
        if self._committer:
            self._committer.cancel()
        for pool, log in ((self._reading, self._reader), (self._writing, self._writer)):
            log.db.interrupt()
            pool.shutdown(cancel_futures=True)
            log.db.close()

    def _answer_bell(self) -> None:
        self._bell.clear()
        self.changed.beat()

    async def _commit_queue(self) -> None:
        while self._queue:
            group, self._queue = self._queue, []
            jobs = [job for job, _ in group]
            results, seen = await self._loop.run_in_executor(self._writing, self._write, jobs)
            self.changed.beat()
            if seen:
                seen()
            for (_, done), result in zip(group, results, strict=True):
                if done.cancelled():
                    continue
                if isinstance(result, Exception):
                    done.set_exception(result)
                else:
                    done.set_result(result)
        self._committer = None

    def _write(self, jobs: list[Callable[[L], Any]]) -> tuple[list[Any], Callable[[], None] | None]:
        results = self._commit(jobs)
        try:
            return results, self.look_ahead(self._writer)
        except Exception:  # the commit stands, and the reading thread will meet this again
            return results, None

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

"""This module makes thread pools of a fixed size."""

import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from queue import SimpleQueue


def fixed_pool(size: int, name: str) -> ThreadPoolExecutor:
    """All threads start now, so that a growing number of them always means a leak."""
    pool, started = ThreadPoolExecutor(size, name), threading.Barrier(size)
    for _ in range(size):
        pool.submit(started.wait)
    return pool


class StoreThreads:
    """These threads run jobs that report their own results, at less cost than an executor's."""

    def __init__(self, size: int, name: str) -> None:
        self._jobs: SimpleQueue[Callable[[], None] | None] = SimpleQueue()
        self.submit = self._jobs.put
        self._threads = [
            threading.Thread(target=self._run, name=f"{name}_{number}", daemon=True)
            for number in range(size)
        ]
        for thread in self._threads:
            thread.start()

    def stop(self) -> None:
        """Wait for the jobs that were submitted."""
        for _ in self._threads:
            self._jobs.put(None)
        for thread in self._threads:
            thread.join()

    def _run(self) -> None:
        while job := self._jobs.get():
            job()
            del job  # An idle thread must not keep a large batch alive.

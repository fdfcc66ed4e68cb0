"""This module groups background tasks that run once, such as those of one connection."""

import asyncio
import logging
from collections.abc import Callable, Coroutine
from typing import Any

logger = logging.getLogger("relayd")


def _log_failure(error: BaseException) -> None:
    logger.error("a background task failed", exc_info=error)


class BackgroundTasks:
    """These tasks are kept alive, have their failures reported, and end together."""

    def __init__(self, on_failure: Callable[[BaseException], None] = _log_failure) -> None:
        self._running: set[asyncio.Task[Any]] = set()
        self._on_failure = on_failure

    def __len__(self) -> int:
        return len(self._running)

    def start(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._finished)
        return task

    def cancel(self) -> None:
        for task in self._running:
            task.cancel()

    async def stop(self, seconds: float = 0.5) -> None:
        self.cancel()
        if self._running:
            await asyncio.wait(self._running, timeout=seconds)

    def _finished(self, task: asyncio.Task[Any]) -> None:
        self._running.discard(task)
        if not task.cancelled() and (error := task.exception()):
            self._on_failure(error)

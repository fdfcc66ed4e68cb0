"""Search in the daemon. It has threads and connections of its own, so mail never queues for it."""

import asyncio
import logging
from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

from relayd.daemon.runtime import Runtime
from relayd.node import Node
from relayd.search.index import open_index

logger = logging.getLogger("relayd")

T = TypeVar("T")

_QUIET_S = 1.5  # longer than the daemon's own look at the store, which echoes each change
_AFTER_FAILURE_S = 300
_BATCH = 250


async def aside(runtime: Runtime, job: Callable[[Node], T]) -> T:
    def run() -> T:
        with closing(Node.open(runtime.home)) as node:
            return job(node)

    return await asyncio.to_thread(run)


async def keep_index(runtime: Runtime) -> None:
    """Index while the store is quiet, and give way as soon as it changes."""
    changed = runtime.store.changed

    def catch_up(node: Node) -> None:
        with open_index(node) as index:
            while changed.count == seen and index.extend(_BATCH):
                pass

    while True:
        seen = changed.count
        await asyncio.sleep(_QUIET_S)
        if changed.count == seen:
            try:
                await aside(runtime, catch_up)
            except Exception as error:
                logger.warning("the search index cannot be kept: %r", error)
                await asyncio.sleep(_AFTER_FAILURE_S)
            await changed.after(seen)

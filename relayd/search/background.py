"""This module runs search in the daemon.

It has threads and connections of its own, so mail never queues for it.
"""

import asyncio
from collections.abc import Callable
from contextlib import closing, suppress
from functools import partial
from typing import TypeVar

import apsw

from relayd.daemon.runtime import Runtime
from relayd.search.index import open_index
from relayd.store.node import Node

T = TypeVar("T")

_QUIET_S = 1.5
_BATCH = 250


async def run_on_own_connection(runtime: Runtime, job: Callable[[Node], T]) -> T:
    def run() -> T:
        with closing(Node.open(runtime.home)) as node:
            return job(node)

    return await asyncio.to_thread(run)


def start_indexing(runtime: Runtime) -> None:
    """Index while the store is quiet, and give way as soon as it changes."""
    changed = runtime.store.changed

    def catch_up(seen: int, node: Node) -> None:
        # SQLite refuses to write to a file that `erase` has removed meanwhile.
        with suppress(apsw.ReadOnlyError), open_index(node) as index:
            while changed.count == seen and index.extend(_BATCH):
                pass

    async def step() -> None:
        seen = None
        while seen != changed.count:
            seen = changed.count
            await asyncio.sleep(_QUIET_S)
        await run_on_own_connection(runtime, partial(catch_up, changed.count))

    runtime.jobs.start("indexing for search", step, on=changed)

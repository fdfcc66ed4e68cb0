"""The daemon scrubs here, on a thread and a connection of its own."""

import asyncio
import time

from relayd.daemon.runtime import Runtime
from relayd.scrubbing.scrub import scrub
from relayd.scrubbing.tables import unfinished

_GATHER_S = 0.2
_RETRY_S = 2.0
# Writers wait while the store is rewritten, so a run of erasures gets only a share of the time.
_REST_FACTOR = 4


def start_scrubbing(runtime: Runtime) -> None:
    async def step() -> float | None:
        if not await runtime.store.read(unfinished):
            return None
        began = time.monotonic()
        delay = await asyncio.to_thread(scrub, runtime.home)
        await asyncio.sleep((time.monotonic() - began) * _REST_FACTOR + (_RETRY_S if delay else 0))
        return _GATHER_S

    runtime.jobs.start("clearing erased text", step, on=runtime.store.changed, gather_s=_GATHER_S)

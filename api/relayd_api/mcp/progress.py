"""This module keeps a long call alive, since a harness aborts one that stays silent."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager
from itertools import count

_INTERVAL_S = 2.0


@asynccontextmanager
async def reporting_progress(
    notify: Callable[[float, None, str], Awaitable[None]],
) -> AsyncIterator[Callable[[str], Awaitable[None]]]:
    """Yield a way to say what the call waits for. The latest words are repeated until it ends."""
    steps, latest = count(1), "Waiting."

    async def report(words: str) -> None:
        nonlocal latest
        latest = words
        await notify(next(steps), None, words)

    async def repeat() -> None:
        while True:
            await asyncio.sleep(_INTERVAL_S)
            await report(latest)

    repeating = asyncio.create_task(repeat())
    try:
        yield report
    finally:
        repeating.cancel()

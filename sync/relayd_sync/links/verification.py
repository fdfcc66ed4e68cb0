"""This module checks the signatures of received events, beside the thread that stores them."""

import asyncio
from collections.abc import AsyncGenerator
from contextlib import aclosing

from relayd_sync.replication.frames import EventBatch, Frame
from relayd_sync.storage import events
from relayd_sync.storage.events import ProtocolViolation, SignedEvent

_MAX_INLINE_CHECKS = 4  # so few signatures cost less than a hop to another thread
# A check frees the GIL, and takes about twice as long as storing its event.
_BATCHES_AHEAD = 2


async def verify(batch: EventBatch) -> list[SignedEvent]:
    def check_all() -> list[SignedEvent]:
        return [events.check(batch.team, raw) for raw in batch.events]

    if len(batch.events) <= _MAX_INLINE_CHECKS:
        return check_all()
    return await asyncio.to_thread(check_all)


async def verify_ahead(
    team: bytes, frames: AsyncGenerator[Frame, None]
) -> AsyncGenerator[list[SignedEvent], None]:
    """The batches of a fetch, in order. A failure is raised after all that came before it."""
    checks: asyncio.Queue[asyncio.Task[list[SignedEvent]] | None] = asyncio.Queue()
    room = asyncio.Semaphore(_BATCHES_AHEAD)

    async def receive() -> None:
        try:
            async with aclosing(frames):
                async for frame in frames:
                    if not isinstance(frame, EventBatch) or frame.team != team:
                        raise ProtocolViolation("answered a fetch with something else")
                    await room.acquire()
                    checks.put_nowait(asyncio.create_task(verify(frame)))
        finally:
            checks.put_nowait(None)

    receiving = asyncio.create_task(receive())
    try:
        while check := await checks.get():
            batch = await check
            room.release()
            yield batch
        await receiving
    finally:
        receiving.cancel()
        while not checks.empty():
            if check := checks.get_nowait():
                check.cancel()
        await asyncio.gather(receiving, return_exceptions=True)

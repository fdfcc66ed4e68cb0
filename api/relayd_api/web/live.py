"""A tab's one stream: the fragments of its page that have changed, and the page's own events."""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

import msgspec

from relayd_api.web.rendering import draw
from relayd_api.web.table import Event, Page
from relayd_api.web.visit import Visit
from relayd_auth.errors import RelaydError
from relayd_sync.database import explain

logger = logging.getLogger("relayd")

_GATHER_S = 0.15
_SETTLED_S = 1.0  # after a beat, status is looked at once more
_TICK_S = 5.0  # ages move, and some problems come with no beat

Emit = Callable[[Event], Awaitable[None]]


def in_words(error: Exception) -> RelaydError:
    if (explained := explain(error)) is None:
        logger.error("a page failed", exc_info=error)
    return explained or RelaydError("relayd hit an internal error.", "See daemon.log in its home.")


async def _fragments(page: Page, visit: Visit, emit: Emit) -> None:
    pulses, beaten = [*visit.site.pulses, *page.pulses(visit.runtime)], asyncio.Event()
    sent: dict[str, str] = {}
    for pulse in pulses:
        pulse.listeners.add(beaten.set)
    try:
        while visit.site.admits(visit.request):
            patience, began = _SETTLED_S if beaten.is_set() else _TICK_S, time.monotonic()
            beaten.clear()
            now = (await draw(page, visit)).fragments
            took = time.monotonic() - began
            # An empty one tells the tab that the connection still works.
            await emit(Event("fragments", {n: h for n, h in now.items() if sent.get(n) != h}))
            sent = now
            await asyncio.sleep(min(max(_GATHER_S, 4 * took), _TICK_S))
            with suppress(TimeoutError):
                await asyncio.wait_for(beaten.wait(), patience)
        await emit(Event("logged-out", None))
    finally:
        for pulse in pulses:
            pulse.listeners.discard(beaten.set)


async def _own_events(page: Page, visit: Visit, emit: Emit) -> None:
    if page.events:
        async for event in page.events(visit):
            await emit(event)


async def stream(page: Page, visit: Visit) -> AsyncIterator[bytes]:
    events: asyncio.Queue[Event] = asyncio.Queue(1)

    async def feed(source: Callable[[Page, Visit, Emit], Awaitable[None]]) -> None:
        try:
            await source(page, visit, events.put)
        except Exception as error:
            await events.put(Event("failed", in_words(error).cause))

    feeders = [asyncio.create_task(feed(source)) for source in (_fragments, _own_events)]
    try:
        while True:
            event = await events.get()
            yield f"data: {json.dumps(msgspec.to_builtins(event._asdict()))}\n\n".encode()
            if event.name in ("failed", "logged-out"):
                return
    finally:
        for feeder in feeders:
            feeder.cancel()

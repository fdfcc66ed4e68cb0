"""This module serves a tab's one stream: the fragments of its page that have changed, and the
page's own events.
"""

import asyncio
import json
import logging
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress

import msgspec

from relayd_api.web.page_request import PageRequest
from relayd_api.web.page_types import PageEvent, WebPage
from relayd_api.web.render import render_page
from relayd_api.web.wording import ACTIONS_ON_PAGES
from relayd_auth.errors import RelaydError
from relayd_sync.storage.database import explain

logger = logging.getLogger("relayd")

_DEBOUNCE_S = 0.15
_RECHECK_S = 1.0  # after a notification, status is looked at once more
_TICK_S = 5.0  # ages move, and some problems come with no notification

Emit = Callable[[PageEvent], Awaitable[None]]


def explain_error(error: Exception) -> RelaydError:
    if (explained := explain(error)) is None:
        logger.error("a page failed", exc_info=error)
    else:
        explained.next_step = explained.worded(ACTIONS_ON_PAGES)
    return explained or RelaydError("relayd hit an internal error.", "See daemon.log in its home.")


async def _fragments(page: WebPage, call: PageRequest, emit: Emit) -> None:
    notifiers, notified = [*call.site.notifiers, *page.notifiers(call.runtime)], asyncio.Event()
    sent: dict[str, str] = {}
    for notifier in notifiers:
        notifier.listeners.add(notified.set)
    try:
        while call.site.is_logged_in(call.request):
            patience, began = _RECHECK_S if notified.is_set() else _TICK_S, time.monotonic()
            notified.clear()
            now = (await render_page(page, call)).fragments
            took = time.monotonic() - began
            # An empty one tells the tab that the connection still works.
            await emit(PageEvent("fragments", {n: h for n, h in now.items() if sent.get(n) != h}))
            sent = now
            await asyncio.sleep(min(max(_DEBOUNCE_S, 4 * took), _TICK_S))
            with suppress(TimeoutError):
                await asyncio.wait_for(notified.wait(), patience)
        await emit(PageEvent("logged-out", None))
    finally:
        for notifier in notifiers:
            notifier.listeners.discard(notified.set)


async def _own_events(page: WebPage, call: PageRequest, emit: Emit) -> None:
    if page.events:
        async for event in page.events(call):
            await emit(event)


async def stream(page: WebPage, call: PageRequest) -> AsyncIterator[bytes]:
    events: asyncio.Queue[PageEvent] = asyncio.Queue(1)

    async def feed(source: Callable[[WebPage, PageRequest, Emit], Awaitable[None]]) -> None:
        try:
            await source(page, call, events.put)
        except Exception as error:
            await events.put(PageEvent("failed", explain_error(error).cause))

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

"""What a node owes its own seats after the log has changed, such as news of a lost claim."""

import asyncio
import logging
from collections.abc import Callable, Iterator

from relayd.daemon.runtime import Runtime
from relayd.node import Node
from relayd.seats.conflicts import tell_losers
from relayd.tasks.telling import announce_ready, free_tasks, tell_of_losses
from relayd.wake.waker import Waker
from relayd_sync.worker import Pulse

logger = logging.getLogger("relayd")

# A duty only reads, and yields the writes that are due. Each write must be safe to repeat.
Duty = Callable[[Node], Iterator[Callable[[Node], None]]]
DUTIES: tuple[Duty, ...] = (tell_losers, free_tasks, tell_of_losses, announce_ready)
_GATHER_S = 0.2


async def do_duties(runtime: Runtime) -> None:
    store, stirred = runtime.store, Pulse()
    store.changed.listeners.add(stirred.beat)
    runtime.part(Waker).sharing.changed.listeners.add(stirred.beat)  # a seat may have become idle
    while True:
        seen = stirred.count
        try:
            for write in await store.read(lambda node: [w for duty in DUTIES for w in duty(node)]):
                await store.write(write)
        except Exception:
            logger.exception("a duty failed")
            await asyncio.sleep(60)
        await stirred.after(seen)
        await asyncio.sleep(_GATHER_S)

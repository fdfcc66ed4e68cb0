"""What a node owes its own seats after the log has changed, such as news of a lost claim."""

import asyncio
import logging
from collections.abc import Callable, Iterator

from relayd.node import Node
from relayd.seats.conflicts import tell_losers
from relayd_sync.worker import Worker

logger = logging.getLogger("relayd")

# A duty only reads, and yields the writes that are due. Each write must be safe to repeat.
Duty = Callable[[Node], Iterator[Callable[[Node], None]]]
DUTIES: tuple[Duty, ...] = (tell_losers,)
_GATHER_S = 0.2


async def do_duties(store: Worker[Node]) -> None:
    while True:
        seen = store.changed.count
        try:
            for write in await store.read(lambda node: [w for duty in DUTIES for w in duty(node)]):
                await store.write(write)
        except Exception:
            logger.exception("a duty failed")
            await asyncio.sleep(60)
        await store.changed.after(seen)
        await asyncio.sleep(_GATHER_S)

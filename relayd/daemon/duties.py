"""What a node owes its own seats after the log has changed, such as news of a lost claim."""

from collections.abc import Callable, Iterator

from relayd.daemon.repeating import on_each_change
from relayd.daemon.runtime import Runtime
from relayd.node import Node
from relayd.seats.conflicts import tell_losers
from relayd.tasks.telling import announce_ready, free_tasks, tell_of_losses
from relayd.wake.waker import Waker
from relayd_sync.worker import Pulse

# A duty only reads, and yields the writes that are due. Each write must be safe to repeat.
Duty = Callable[[Node], Iterator[Callable[[Node], None]]]
DUTIES: tuple[Duty, ...] = (tell_losers, free_tasks, tell_of_losses, announce_ready)
_GATHER_S = 0.2


async def do_duties(runtime: Runtime) -> None:
    store, stirred = runtime.store, Pulse()
    store.changed.listeners.add(stirred.beat)
    runtime.part(Waker).sharing.changed.listeners.add(stirred.beat)  # a seat may have become idle

    async def do_all() -> None:
        for write in await store.read(lambda node: [w for duty in DUTIES for w in duty(node)]):
            await store.write(write)

    await on_each_change(stirred, do_all, "a duty failed", gather_s=_GATHER_S)

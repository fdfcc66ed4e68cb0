"""A duty is work that is due after the log has changed, such as telling a seat of a lost claim."""

from collections.abc import Callable, Iterator, Mapping
from functools import partial

from relayd.daemon.runtime import Runtime
from relayd.store.node import Node
from relayd_sync.storage.async_store import Notifier

# A duty only reads, and yields the writes that are due. Each write must be safe to repeat. It may
# also yield a number of seconds, after which it is run again even if nothing has changed.
Duty = Callable[[Node], Iterator[Callable[[Node], None] | float]]
_RECHECK_S = 60.0  # a timer does not follow a clock that is set, or a machine that sleeps
_GATHER_S = 0.2


def run_duties(runtime: Runtime, duties: Mapping[str, Duty], *triggers: Notifier) -> None:
    """Run each duty as a job of that name, after each change of the store and each trigger."""
    store, changed = runtime.store, Notifier()
    for trigger in (store.changed, *triggers):
        trigger.listeners.add(changed.notify)

    async def run(duty: Duty) -> float | None:
        delays = []
        for due in await store.read(lambda node: list(duty(node))):
            if callable(due):
                await store.write(due)
            else:
                delays.append(due)
        return min(_RECHECK_S, *delays) if delays else None

    for name, duty in duties.items():
        runtime.jobs.start(name, partial(run, duty), on=changed, gather_s=_GATHER_S)

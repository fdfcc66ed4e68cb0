"""`sync`: level this node with its neighbours, and say which of them that was."""

import asyncio

from relayd.daemon.runtime import Runtime
from relayd.status.links import link_statuses
from relayd.status.model import Synced
from relayd_auth.errors import TimedOut
from relayd_sync.levelling import level


async def sync(runtime: Runtime, timeout: float, wait_for_callers_s: float = 0.0) -> Synced:
    try:
        async with asyncio.timeout(timeout):
            await level(runtime.engine, min(wait_for_callers_s, timeout / 2))
    except TimeoutError:
        raise TimedOut(
            f"This node and its neighbours were not level after {timeout:g} s.",
            "Nothing is lost. Run `relayd sync` again, or see `relayd status`.",
        ) from None
    report = runtime.engine.reporter.current()
    return Synced(await runtime.store.read(lambda node: link_statuses(node, report, running=True)))

"""This module syncs a node: through its daemon if that is up, and otherwise in this process."""

import asyncio
import os
from collections.abc import Callable

from relayd.common.locks import try_lock
from relayd.daemon.record import DaemonOptions, running_daemon
from relayd.links.model import Synced
from relayd.store.node import Node
from relayd.tasks.work_answering import answer_requests
from relayd_auth.errors import TimedOut

# It syncs the node within a timeout in seconds. The front end gives it, since the daemon's HTTP
# client and the progress bar lie above this package.
SyncFunction = Callable[[Node, float], Synced]

_CALLERS_RETRY_S = 6.0  # a waiting tunnel, or a node that dials over TCP, arrives within this


def sync_node(node: Node, timeout: float, ask_daemon: SyncFunction) -> Synced:
    synced = asyncio.run(_sync_without_daemon(node, timeout))
    if synced and answer_requests(node):  # Another node asked for commits, which can go at once.
        synced = asyncio.run(_sync_without_daemon(node, timeout))
    return synced or ask_daemon(node, timeout)


async def _sync_without_daemon(node: Node, timeout: float) -> Synced | None:
    """None if the daemon has the links."""
    home, loop = node.home, asyncio.get_running_loop()
    deadline = loop.time() + timeout
    while not running_daemon(home):
        if (lock := try_lock(home.links_lock)) is not None:
            from relayd.daemon.runtime import running_links
            from relayd.links import sync_now
            from relayd.tasks.abandoned import release_abandoned
            from relayd.tasks.saving_work import save_ended_work

            listen = node.setting("daemon", DaemonOptions, DaemonOptions()).listen
            try:
                release_abandoned(node)
                save_ended_work(node)
                async with running_links(home, listen) as runtime:
                    return await sync_now.sync(runtime, timeout, _CALLERS_RETRY_S)
            finally:
                os.close(lock)
        if loop.time() > deadline:
            raise TimedOut("Another `relayd sync` is still using the links.", "Wait for it to end.")
        await asyncio.sleep(0.05)
    return None

"""Syncing from a command: through the daemon if it is up, otherwise in this process."""

import asyncio
import os
import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

from relayd.daemon import lifecycle
from relayd.daemon.record import Options, running_daemon
from relayd.home import Home
from relayd.links.peers import peer_labels
from relayd.locks import try_lock
from relayd.node import Node
from relayd.status.backlog import events_to_move
from relayd.status.model import LinkStatus, Synced
from relayd.upkeep.progress import Progress, unwatched
from relayd_auth.errors import Refused, TimedOut, Unreachable
from relayd_cli.progress import progress_bar

_FIRST_SYNC_S = 3600.0
_CALLERS_RETRY_S = 6.0  # a node that dials us tries again within this
_LOOK_EVERY_S = 0.25
_WORTH_A_BAR_EVENTS = 100


def sync(node: Node, timeout: float) -> Synced:
    with _showing_backlog(node.home):
        synced = asyncio.run(_sync_alone(node, timeout))
        if synced is None:
            from relayd_api.client import Client

            return Client(node.home).sync(timeout)
        return synced


@contextmanager
def _showing_backlog(home: Home) -> Iterator[None]:
    """From the link report, which is the same whichever process has the links."""
    over = threading.Event()

    def watch(progress: Progress) -> None:
        most = 0
        with closing(Node.open(home)) as node:
            while not over.wait(_LOOK_EVERY_S):
                left = events_to_move(node)
                most = max(most, left)
                if most >= _WORTH_A_BAR_EVENTS:
                    progress("Syncing", most - left, most)

    with progress_bar() as progress:
        watcher = threading.Thread(target=watch, args=[progress])
        if progress is not unwatched:
            watcher.start()
        try:
            yield
        finally:
            over.set()
            if watcher.is_alive():
                watcher.join()


def bring_up_link(node: Node, peer: bytes) -> LinkStatus:
    """Start the daemon and wait for the first sync over a link that was just saved."""
    lifecycle.start(node)
    links = sync(node, _FIRST_SYNC_S).links
    name = peer_labels(node)[peer]
    link = next(link for link in links if (link.peer, link.direction) == (name, "out"))
    if link.state != "up":
        kind = Refused if link.state == "refused" else Unreachable
        raise kind(
            f"The link to {name} is saved, but the daemon cannot bring it up: {link.error}",
            link.next_step or "It keeps trying; see `relayd status`.",
        )
    return link


async def _sync_alone(node: Node, timeout: float) -> Synced | None:
    """None if the daemon has the links."""
    home, loop = node.home, asyncio.get_running_loop()
    deadline = loop.time() + timeout
    while not running_daemon(home):
        if (lock := try_lock(home.links_lock)) is not None:
            from relayd.daemon.runtime import running_links
            from relayd.links import syncing

            listen = node.setting("daemon", Options, Options()).listen
            try:
                async with running_links(home, listen) as runtime:
                    return await syncing.sync(runtime, timeout, _CALLERS_RETRY_S)
            finally:
                os.close(lock)
        if loop.time() > deadline:
            raise TimedOut("Another `relayd sync` still has the links.", "Wait for it to end.")
        await asyncio.sleep(0.05)
    return None

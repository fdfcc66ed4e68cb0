"""This module syncs the node for a command, and shows a progress bar meanwhile."""

import threading
from collections.abc import Iterator
from contextlib import closing, contextmanager

from relayd.common.home import Home
from relayd.common.progress import Progress, no_progress
from relayd.links.backlog import backlog_size
from relayd.links.sync_node import sync_node
from relayd.scrubbing.without_daemon import scrub_if_due
from relayd.status.model import Synced
from relayd.store.node import Node
from relayd_cli.progress import progress_bar

_POLL_S = 0.25
_MIN_EVENTS_FOR_BAR = 100


def sync(node: Node, timeout: float) -> Synced:
    with _showing_backlog(node.home):
        synced = sync_node(node, timeout, _ask_daemon)
        # The second one carries the confirmations of erasures that the first has brought.
        return sync_node(node, timeout, _ask_daemon) if scrub_if_due(node) else synced


def _ask_daemon(node: Node, timeout: float) -> Synced:
    from relayd_api.client import Client  # only a sync through the daemon pays for httpx

    return Client(node.home).sync(timeout)


@contextmanager
def _showing_backlog(home: Home) -> Iterator[None]:
    """From the link report, which is the same whichever process has the links."""
    over = threading.Event()

    def watch(progress: Progress) -> None:
        most = 0
        with closing(Node.open(home)) as node:
            while not over.wait(_POLL_S):
                left = backlog_size(node)
                most = max(most, left)
                if most >= _MIN_EVENTS_FOR_BAR:
                    progress("Syncing", most - left, most)

    with progress_bar() as progress:
        watcher = threading.Thread(target=watch, args=[progress])
        if progress is not no_progress:
            watcher.start()
        try:
            yield
        finally:
            over.set()
            if watcher.is_alive():
                watcher.join()

"""This module makes a node ready for an import."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager

from relayd.common.home import Home
from relayd.links.sync_node import SyncFunction
from relayd.store.node import Node
from relayd_auth.errors import TimedOut

_SYNC_S = 120


@contextmanager
def open_for_import(home: Home, dry_run: bool) -> Iterator[Node]:
    """A dry run creates no node, so where there is none it gets a temporary one."""
    with ExitStack() as cleanup:
        if dry_run and not os.path.exists(home.key):
            home = Home(cleanup.enter_context(tempfile.TemporaryDirectory()))
        yield cleanup.enter_context(closing(Node.open(home)))


def sync_before_import(node: Node, sync: SyncFunction, dry_run: bool) -> list[str]:
    """Learn the peers' seats and what they have imported. Return warnings for the user."""
    if not any(readers - {node.me} for readers in node.readers().values()):
        return []
    if dry_run:
        return ["A dry run does not sync; run `relayd sync` first to count what peers imported."]
    try:
        synced = sync(node, _SYNC_S)
    except TimedOut as error:
        return [f"{error.cause} What peers imported too is shown once."]
    missed = {link.peer for link in synced.links}
    missed -= {link.peer for link in synced.links if link.state == "up"}
    missed |= {f"The broker of {each.team}" for each in synced.brokers if not each.is_usable}
    return [
        f"{peer} was not reached. What it imported too is shown once when you next sync."
        for peer in sorted(missed)
    ]

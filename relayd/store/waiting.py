"""This module blocks until the store changes, with or without the daemon."""

import time
from collections.abc import Iterator
from contextlib import closing

from relayd.store.node import Node
from relayd_sync.storage.commit_notify import CommitListener

_POLL_S = 1.0  # a writer may die after it commits, before it notifies listeners


def changes(node: Node, timeout: float | None = None) -> Iterator[None]:
    """Yield at once, then after each commit by another process, until the time is up."""
    deadline = float("inf") if timeout is None else time.monotonic() + timeout
    with closing(CommitListener(node.home.bells)) as bell:
        seen = None
        while True:
            if seen != (seen := node.db.value("PRAGMA data_version")):
                yield
            left = deadline - time.monotonic()
            if left <= 0:
                return
            bell.wait(min(left, _POLL_S))

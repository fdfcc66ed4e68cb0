"""This module clears away what was kept for agents that have ended."""

import os
from contextlib import suppress

from relayd.seats import bindings
from relayd.store.node import Node


def clean_up(node: Node) -> None:
    with node.transaction():  # so that no agent is bound, and makes its files, meanwhile
        for table in ("notices", "reminders", "usage_limits", "alerts"):
            node.db.run(
                f"DELETE FROM {table}"
                " WHERE generation NOT IN (SELECT generation FROM bindings WHERE ended IS NULL)"
            )
        bindings.prune_ended(node)
        held = bindings.active(node)
        _keep_only(node.home / "rewake", {binding.generation for binding in held})
        _keep_only(node.home / "panes", {binding.agent.pid for binding in held})


def _keep_only(folder: str, numbers: set[int]) -> None:
    with suppress(OSError):
        for name in os.listdir(folder):
            if name.isdecimal() and int(name) not in numbers:
                os.unlink(os.path.join(folder, name))

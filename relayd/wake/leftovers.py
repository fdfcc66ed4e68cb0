"""Clearing away what was kept for agents that have ended."""

import os
from contextlib import suppress

from relayd.node import Node
from relayd.seats import bindings


def sweep(node: Node) -> None:
    with node.transaction():  # so that no agent is bound, and makes its files, meanwhile
        node.db.run(
            "DELETE FROM notices"
            " WHERE generation NOT IN (SELECT generation FROM bindings WHERE ended IS NULL)"
        )
        bindings.forget_spent(node)
        held = bindings.in_force(node)
        _keep_only(node.home / "rewake", {binding.generation for binding in held})
        _keep_only(node.home / "panes", {binding.agent.pid for binding in held})


def _keep_only(folder: str, numbers: set[int]) -> None:
    with suppress(OSError):
        for name in os.listdir(folder):
            if name.isdecimal() and int(name) not in numbers:
                os.unlink(os.path.join(folder, name))

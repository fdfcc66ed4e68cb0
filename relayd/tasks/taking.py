"""Claiming from inside the daemon, where waiting for other nodes must not hold the store."""

import time
from collections.abc import Callable

from relayd.node import Node
from relayd.seats.caller import Actor
from relayd.tasks import claims
from relayd.tasks.views import Detail
from relayd_auth.errors import Refused
from relayd_sync.worker import Worker

Who = Callable[[Node], Actor]


async def take(store: Worker[Node], who: Who, task: str | None, confirm_s: float | None) -> Detail:
    """With no task it takes the next, and then another if that claim is lost."""
    deadline = time.monotonic() + (confirm_s or 0)
    while True:
        claimed = await store.write(lambda node: claims.take(who(node), task))
        try:
            return claimed if confirm_s is None else await _confirmed(store, who, claimed, deadline)
        except Refused:
            if task is not None:
                raise


async def _confirmed(store: Worker[Node], who: Who, claimed: Detail, deadline: float) -> Detail:
    def look(node: Node) -> Detail | None:
        return claims.confirmation(who(node), claimed.id, is_late=time.monotonic() >= deadline)

    while True:
        if found := await store.until(look, claims.LOOK_AGAIN_S):
            return found

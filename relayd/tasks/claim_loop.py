"""This loop claims a task and waits for other nodes to confirm it, in a command or the daemon."""

import time
from collections.abc import Callable
from typing import Protocol

from relayd.seats.caller import Actor
from relayd.store.node import Node
from relayd.store.waiting import changes
from relayd.tasks import claims
from relayd.tasks.requests import ClaimRequest
from relayd.tasks.views import Detail
from relayd_auth.errors import Refused

_RECHECK_S = 0.5  # a node may become unreachable with no change to the store

FindActor = Callable[[Node], Actor]


class ClaimStore(Protocol):
    """The loop needs this much of `AsyncStore`, which it never holds while it waits."""

    async def write(self, job: Callable[[Node], Detail], /) -> Detail: ...

    async def until(
        self, look: Callable[[Node], Detail | None], seconds: float, /
    ) -> Detail | None: ...


async def take(
    store: ClaimStore, who: FindActor, task: str | None, request: ClaimRequest
) -> Detail:
    """With no task it takes the next, and then another if that claim is lost."""
    deadline = time.monotonic() + request.timeout

    def claim(node: Node) -> Detail:
        return claims.claim_next(who(node)) if task is None else claims.claim(who(node), task)

    while True:
        claimed = await store.write(claim)
        try:
            return await _confirmed(store, who, claimed, deadline) if request.confirm else claimed
        except Refused:
            if task is not None:
                raise


async def _confirmed(store: ClaimStore, who: FindActor, claimed: Detail, deadline: float) -> Detail:
    def look(node: Node) -> Detail | None:
        return claims.check_confirmed(who(node), claimed.id, is_late=time.monotonic() >= deadline)

    while True:
        if found := await store.until(look, min(deadline - time.monotonic(), _RECHECK_S)):
            return found


class _BlockingStore:
    """This store blocks where the daemon's would suspend, so it needs no event loop."""

    def __init__(self, node: Node) -> None:
        self._node = node

    async def write(self, job: Callable[[Node], Detail]) -> Detail:
        return job(self._node)

    async def until(self, look: Callable[[Node], Detail | None], seconds: float) -> Detail | None:
        return next(filter(None, (look(self._node) for _ in changes(self._node, seconds))), None)


def take_blocking(actor: Actor, task: str | None, request: ClaimRequest) -> Detail:
    """Run `take` in a command. `asyncio.run` would start slower, and would put off a Ctrl-C."""
    try:
        take(_BlockingStore(actor.node), lambda _: actor, task, request).send(None)
    except StopIteration as finished:
        claimed: Detail = finished.value
        return claimed
    raise AssertionError("A blocking store never suspends.")

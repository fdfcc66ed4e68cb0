"""Requests that wait for a person. They live in the daemon's memory, so none survives it."""

import asyncio
import time

import msgspec

from relayd.control.audit import Entry
from relayd.names import the_one
from relayd.times import rfc3339
from relayd_auth.errors import NotFound
from relayd_sync.worker import Pulse

MAX_PER_SENDER = 5


class Approval(msgspec.Struct, frozen=True):
    id: str
    op: str
    team: str
    sender: str = msgspec.field(name="from")
    target: str
    text: str
    expires_at: str


class Approvals:
    def __init__(self) -> None:
        self.changed = Pulse()
        self._held: dict[str, tuple[Approval, object, asyncio.Future[bool]]] = {}

    def waiting(self) -> list[Approval]:
        return [approval for approval, _, answer in self._held.values() if not answer.done()]

    def hold(self, entry: Entry, sender: object, seconds: float) -> asyncio.Future[bool] | None:
        """It is listed until the future is answered or cancelled. None if too many wait."""
        if sum(each == sender for _, each, _ in self._held.values()) >= MAX_PER_SENDER:
            return None
        ends = rfc3339(int((time.time() + seconds) * 1000))
        approval = Approval(
            entry.request, entry.op, entry.team, entry.sender, entry.target, entry.text, ends
        )
        answer: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._held[approval.id] = (approval, sender, answer)
        answer.add_done_callback(lambda _: self._drop(approval.id))
        self.changed.beat()
        return answer

    def _drop(self, request: str) -> None:
        del self._held[request]
        self.changed.beat()

    def answer(self, prefix: str, *, approved: bool) -> Approval:
        found = pick_approval(self.waiting(), prefix)
        self._held[found.id][2].set_result(approved)
        return found


def pick_approval(waiting: list[Approval], prefix: str) -> Approval:
    found = [each for each in waiting if prefix and each.id.startswith(prefix.strip().lower())]
    how = "It may have expired; `relayd approvals` shows those that wait."
    return the_one(found, "request", prefix, NotFound(f"No request {prefix!r} is waiting.", how))

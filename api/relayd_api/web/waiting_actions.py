"""This module keeps actions that wait for a person, so that no connection stays open for one."""

import asyncio
import secrets
from dataclasses import dataclass
from typing import Any

from relayd_auth.errors import NotFound

WITHDRAWN = "withdrawn"  # the reason for cancelling an action that may be asked for again
_KEPT_S = 90.0  # A hidden tab may run its timers only once a minute.


@dataclass
class _WaitingAction:
    work: asyncio.Future[Any]
    remarks: asyncio.Queue[str]
    remark: str
    expiry: asyncio.TimerHandle


class WaitingActions:
    """An action is withdrawn when its page leaves, or stops asking about it."""

    def __init__(self) -> None:
        self._waiting: dict[str, _WaitingAction] = {}

    def add(self, work: asyncio.Future[Any], remarks: asyncio.Queue[str], remark: str) -> str:
        id = secrets.token_hex(16)
        self._waiting[id] = _WaitingAction(work, remarks, remark, self._expiry(id))
        return id

    def look(self, id: str) -> tuple[asyncio.Future[Any], str]:
        """Return the action and its latest remark, and keep it a while longer."""
        if (action := self._waiting.get(id)) is None:
            raise NotFound(
                "The request no longer waits: this node restarted, or the page was asleep.",
                "Look at Audit on the seat's machine before you ask again.",
            )
        action.expiry.cancel()
        action.expiry = self._expiry(id)
        while not action.remarks.empty():
            action.remark = action.remarks.get_nowait()
        return action.work, action.remark

    def withdraw(self, id: str) -> None:
        if action := self._waiting.pop(id, None):
            action.expiry.cancel()
            action.work.cancel(WITHDRAWN)

    def _expiry(self, id: str) -> asyncio.TimerHandle:
        return asyncio.get_running_loop().call_later(_KEPT_S, self.withdraw, id)

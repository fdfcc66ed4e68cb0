"""What all of a node's pages share: the logins, and one recent status."""

import asyncio
import time
from collections.abc import Sequence
from typing import TYPE_CHECKING

from starlette.requests import Request

from relayd.control.asking import Control
from relayd.daemon.runtime import Runtime
from relayd.status.fleet import status
from relayd.status.model import Status
from relayd.status.telling import Telling
from relayd.wake.waker import Waker
from relayd_api.web.logins import Logins

if TYPE_CHECKING:
    from relayd_api.web.table import Page

STATUS_LASTS_S = 0.9  # its files are written a moment after the beat that tells of them


class Site:
    def __init__(self, runtime: Runtime, logins: Logins, pages: Sequence["Page"]) -> None:
        self.runtime, self.logins, self.pages = runtime, logins, pages
        # Cookies ignore ports, and one browser may visit several nodes.
        self.cookie = f"relayd-{runtime.store.key.public.hex()[:16]}"
        self.approvals = runtime.part(Control).desk.approvals
        self.pulses = [
            runtime.store.changed,
            runtime.engine.stepped,
            runtime.part(Waker).sharing.changed,
            runtime.part(Telling).changed,
            self.approvals.changed,
            logins.changed,
        ]
        self._gathering = asyncio.Lock()
        self._status: tuple[int, float, Status] | None = None

    def session(self, request: Request) -> str:
        return request.cookies.get(self.cookie, "")

    def admits(self, request: Request) -> bool:
        return self.logins.admits(self.session(request))

    async def status(self) -> Status:
        """Gathered once for all tabs, so do not change it."""
        async with self._gathering:
            beats, now = sum(pulse.count for pulse in self.pulses), time.monotonic()
            if not self._status or self._status[0] != beats or self._status[1] < now:
                self._status = beats, now + STATUS_LASTS_S, await self.runtime.store.read(status)
            return self._status[2]

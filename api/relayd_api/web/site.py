"""This module holds what all of a node's pages share: the logins, and one recent status."""

import asyncio
import time

from starlette.requests import Request

from relayd.control.client import ControlService
from relayd.daemon.runtime import Runtime
from relayd.status.attention_feed import AttentionFeed
from relayd.status.fleet import status
from relayd.status.model import Status
from relayd.status.publisher import StatusPublisher
from relayd.wake.waker import Waker
from relayd_api.web.logins import BrowserLogins
from relayd_api.web.origin import is_host_of
from relayd_api.web.waiting_actions import WaitingActions

STATUS_TTL_S = 0.9  # its files are written a moment after the notification that tells of them


class Site:
    def __init__(
        self, runtime: Runtime, logins: BrowserLogins, nav: dict[str, str], team_pages: set[str]
    ) -> None:
        self.team_pages = team_pages  # the paths to which a team's name can be added
        self.runtime, self.logins, self.nav = runtime, logins, nav
        # Cookies ignore ports, and one browser may visit several nodes.
        self.cookie = f"relayd-{runtime.store.key.public.hex()[:16]}"
        # With this prefix, a browser takes it only over HTTPS and from this very host.
        self.secure_cookie = f"__Host-{self.cookie}"
        self.approvals = runtime.part(ControlService).approvals
        self.notifiers = [
            runtime.store.changed,
            runtime.engine.stepped,
            runtime.part(Waker).presence.changed,
            runtime.part(StatusPublisher).changed,
            self.approvals.changed,
            runtime.part(AttentionFeed).changed,
            logins.changed,
        ]
        self.waiting_actions = WaitingActions()
        self._status_lock = asyncio.Lock()
        self._status: tuple[int, float, Status] | None = None

    def names_origin(self, request: Request) -> bool:
        return is_host_of(self.logins.origin, request.headers.get("host", ""))

    def session(self, request: Request) -> str:
        """Return the secret of the request's session, or "" if it has none that holds."""
        secure, plain = (request.cookies.get(c, "") for c in (self.secure_cookie, self.cookie))
        if self.logins.is_logged_in(secure, proxied=True):
            return secure
        return plain if self.logins.is_logged_in(plain) and not self.names_origin(request) else ""

    def is_logged_in(self, request: Request) -> bool:
        return bool(self.session(request))

    async def status(self) -> Status:
        """Gathered once for all tabs, so do not change it."""
        async with self._status_lock:
            changes, now = sum(notifier.count for notifier in self.notifiers), time.monotonic()
            if not self._status or self._status[0] != changes or self._status[1] < now:
                gathered = await self.runtime.store.read(status)
                # Timed from now, or a slow one would be stale as soon as it was made.
                self._status = changes, time.monotonic() + STATUS_TTL_S, gathered
            return self._status[2]

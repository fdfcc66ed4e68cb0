"""This module keeps one saved link up: it dials, runs the link, backs off and dials again."""

import asyncio
import logging
import random
import time
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import asynccontextmanager

import asyncssh

from relayd_auth.errors import RelaydError, Unreachable
from relayd_sync.links.report import LinkReport
from relayd_sync.links.state import EngineState
from relayd_sync.storage.async_store import Notifier
from relayd_sync.transport.carriers import Carrier
from relayd_sync.transport.dials import Dial
from relayd_sync.transport.failures import Misdirected, Offline
from relayd_sync.transport.login_limit import LoginLimiter, describe_wait
from relayd_sync.transport.ssh import SshConnection, SshEndpoint
from relayd_sync.util.tasks import BackgroundTasks

logger = logging.getLogger("relayd")

# It runs a link over the connection, calls back once the peer has greeted, and says why it ended.
LinkRunner = Callable[[SshConnection, Callable[[], None]], Awaitable[RelaydError]]

_FIRST_BACKOFF_S = 0.2
_MAX_BACKOFF_S = 4.0
_FIRST_SSH_BACKOFF_S = 5.0
_MAX_SSH_BACKOFF_S = 15.0
_MAX_BACKOFF_WHEN_REFUSED_S = 60.0
_STABLE_S = 2.0
_MISDIRECTED_S = 60.0  # long enough for a reboot
_REACHABLE_S = 5.0  # long enough for a route to a node that has just gone to be withdrawn


@asynccontextmanager
async def connect(
    endpoint: SshEndpoint, carrier: Carrier, while_down: Callable[[Unreachable], None] | None = None
) -> AsyncIterator[SshConnection]:
    async with carrier.open(while_down) as stream:
        connection = await endpoint.dial(stream.dup(), carrier.dial.peer)
        try:
            yield connection
        finally:
            connection.close()


class Dialer:
    """A dialer keeps one saved link up, and reports why it is not."""

    def __init__(
        self,
        dial: Dial,
        last_success: float | None,
        state: EngineState,
        endpoint: SshEndpoint,
        tasks: BackgroundTasks,
        run_link: LinkRunner,
    ) -> None:
        self.dial = dial
        self.report = LinkReport(dial.peer, dialled=True, last_success=last_success)
        self.attempts_begun = 0
        self.attempts_failed = 0
        self.held_until = 0.0  # when the limit on logins allows the next attempt
        self._state = state
        self._endpoint = endpoint
        self._run_link = run_link
        self._retry_requested = Notifier()
        self._retries_served = 0
        self._is_retry = False
        self._logs_in = False
        self._failure: RelaydError | None = None
        self._attempted_at = self._failed_attempt_at = 0.0
        self._misdirected_since: float | None = None
        self._reachable_since: float | None = None
        state.stepped.listeners.add(self._routes_changed)
        self.task = tasks.start(self._run())
        self.task.add_done_callback(lambda _: state.stepped.listeners.discard(self._routes_changed))

    def retry_now(self) -> None:
        self._is_retry, self.held_until = False, 0.0
        self._retry_requested.notify()

    async def _run(self) -> None:
        pause = _FIRST_BACKOFF_S
        while True:
            why = await self._attempt()
            if self.report.state == "up":
                self.report.last_success = time.time()
                if time.monotonic() - self._attempted_at > _STABLE_S:
                    pause, self._is_retry = _FIRST_BACKOFF_S, False
            self._failed(why)
            longest, growth = _MAX_BACKOFF_S, 2
            if self._logs_in and not isinstance(why, Offline):
                longest, growth = _MAX_SSH_BACKOFF_S, 3
                pause = max(pause, _FIRST_SSH_BACKOFF_S) if self._is_retry else pause
            if not isinstance(why, Unreachable):
                longest = _MAX_BACKOFF_WHEN_REFUSED_S
            pause = min(pause, longest)
            await self._retry_requested.wait(self._retries_served, pause * random.uniform(0.8, 1))
            pause *= growth

    def _begin(self) -> None:
        self.attempts_begun += 1
        self._retries_served, self._attempted_at = self._retry_requested.count, time.monotonic()

    def _failed(self, why: RelaydError) -> None:
        if self._failure is None or why.cause != self._failure.cause:
            logger.info("link to %s: %s", self.dial.carrier, why.cause)
        self._failure, self._failed_attempt_at = why, self._attempted_at
        self.attempts_failed = self.attempts_begun
        if not isinstance(why, Misdirected):
            self._misdirected_since = None
        elif self._misdirected_since is None:
            self._misdirected_since = time.monotonic()
        self._routes_changed()
        self._update_report()

    def _on_remote_daemon_down(self, why: Unreachable) -> None:
        """The tunnel polls for that daemon, and each poll counts as an attempt."""
        self._failed(why)
        self._begin()

    def _routes_changed(self) -> None:
        if not any(self.dial.peer in routes for routes in self._state.core.routes.values()):
            self._reachable_since = None
            self._update_report()
        elif self._reachable_since is None and self._failure:
            self._reachable_since = time.monotonic()

    def _update_report(self) -> None:
        """Report the last failure as `refused` if waiting is not likely to fix it."""
        if (why := self._failure) is None:
            return
        now, report = time.monotonic(), self.report
        # Only an attempt that began while the peer was known to be awake says anything.
        bypassed = self._failed_attempt_at - (self._reachable_since or now) > _REACHABLE_S
        lasting = now - (self._misdirected_since or now) > _MISDIRECTED_S
        before = report.state, report.error
        report.state, report.error, report.next_step = "away", why.cause, why.next_step
        if not isinstance(why, Unreachable) or lasting:
            report.state = "refused"
        elif bypassed:
            report.state = "refused"
            report.error = f"{why.cause} The node is up, and is reached another way."
            report.next_step = f"{why.next_step} `relayd peer remove` drops a link.".strip()
        if before != (report.state, report.error):
            self._state.schedule_step()

    async def _reserve_carrier(self) -> Carrier:
        logins = await self._state.store.read(LoginLimiter)
        carrier = await asyncio.to_thread(Carrier, self.dial, logins)
        self._logs_in = bool(carrier.hosts)
        while wait := logins.reserve(carrier.hosts, retry=self._is_retry):
            self.held_until = time.monotonic() + wait
            if self.report.state == "connecting":
                self.report.error = describe_wait(wait)
                self._state.schedule_step()
            # Links to one host take turns by chance.
            await self._retry_requested.wait(
                self._retry_requested.count, wait + random.uniform(0, 0.5)
            )
        return carrier

    async def _attempt(self) -> RelaydError:
        try:
            try:
                carrier = await self._reserve_carrier()
            finally:
                self._is_retry = True
                self._begin()
            async with connect(self._endpoint, carrier, self._on_remote_daemon_down) as connection:
                return await self._run_link(connection, self._on_up)
        except RelaydError as error:
            return error
        except Exception as error:
            logger.exception("dialling %s failed", self.dial.carrier)
            # Waiting may fix what the system or the network did, but it does not fix a bug.
            kind = Unreachable if isinstance(error, OSError | asyncssh.Error) else RelaydError
            return kind(f"Dialling failed ({error!r}).", "See daemon.log, in relayd's home.")

    def _on_up(self) -> None:
        logger.info("link to %s is up", self.dial.carrier)
        self._failure = self._misdirected_since = self._reachable_since = None
        self.report = LinkReport(self.dial.peer, True, "up", last_success=time.time())

"""This module keeps one team connected to its broker, and runs the parts that use it."""

import asyncio
import logging
import random
import time
from typing import Protocol, TypeVar, runtime_checkable

from relayd_sync.broker.connection import BrokerConnection, connect
from relayd_sync.broker.errors import BrokerDown, BrokerError, BrokerLying, BrokerRefused
from relayd_sync.broker.settings import BrokerSetting
from relayd_sync.links.engine import Engine
from relayd_sync.links.report import BrokerReport, BrokerState
from relayd_sync.storage.async_store import Notifier

logger = logging.getLogger("relayd")

T = TypeVar("T")

_FIRST_BACKOFF_S = 0.2
_MAX_BACKOFF_S = 4.0
_MAX_BACKOFF_WHEN_REFUSED_S = 30.0
_STABLE_S = 30.0
_SHOW_FAULT_S = 10.0
_MEMBERS_AT_ONCE = 20  # A larger team spreads its return over a longer time.
_SHOW_LYING_S = 3600.0
_WORST_FIRST: tuple[BrokerState, ...] = ("refused", "down", "lying", "full", "wiped")


class BrokerPart(Protocol):
    """A part lasts as long as its session, and `run` is called once for each connection."""

    async def run(self, connection: BrokerConnection) -> None:
        """It is cancelled when the connection ends. If it raises, every part starts again."""


@runtime_checkable
class FlushingPart(Protocol):
    """This is a part whose work `relayd sync` waits for."""

    async def flush(self) -> None:
        """It returns without finishing if the broker is down or full."""


class BrokerSession:
    """A session dials, runs its parts, backs off and dials again, and reports the state."""

    def __init__(self, team: bytes, setting: BrokerSetting, engine: Engine) -> None:
        self.team = team
        self.setting = setting
        self.engine = engine
        self.store = engine.store
        self.parts: list[BrokerPart] = []
        self.connection: BrokerConnection | None = None
        self.changed = Notifier()  # The connection or the report has changed.
        self._attempts_begun = self._attempts_ended = 0
        self._has_read_log = self._is_closed = False
        earlier = engine.reporter.previous.brokers.get(team)
        self.report = BrokerReport(last_success=earlier.last_success if earlier else None)
        self._failure: BrokerError | None = None
        self._troubles: dict[str, tuple[BrokerError, float | None]] = {}
        self._retry_requested = Notifier()

    def part(self, kind: type[T]) -> T:
        return next(part for part in self.parts if isinstance(part, kind))

    def report_trouble(self, source: str, error: BrokerError, seconds: float | None = None) -> None:
        """Show the error until its source clears it, or for this long. The connection stays."""
        self._troubles[source] = error, seconds and time.monotonic() + seconds
        if seconds:
            asyncio.get_running_loop().call_later(seconds + 0.01, self._update_report)
        self._update_report()

    def report_lie(self, what: str) -> None:
        self.report_trouble("lying", BrokerLying(f"The broker {what}."), _SHOW_LYING_S)

    def has_trouble(self, source: str) -> bool:
        return source in self._troubles

    def clear_trouble(self, source: str) -> None:
        if self._troubles.pop(source, None):
            self._update_report()

    async def connect_now(self) -> BrokerConnection | None:
        """Return the connection, or None once a fresh attempt has failed."""
        # An attempt that is already under way may have met the network before it came back.
        enough = self._attempts_begun + 1 if self._attempts_ended else 1
        self._retry_requested.notify()
        while self.connection is None and self._attempts_ended < enough and not self._is_closed:
            await self.changed.wait(self.changed.count)
        return self.connection

    def note_log_read(self) -> None:
        self._has_read_log = True
        self.changed.notify()

    async def wait_for_log(self, connection: BrokerConnection) -> None:
        """Wait until this node knows who left, and what was erased, while it slept."""
        while self.connection is connection and not self._has_read_log:
            await self.changed.wait(self.changed.count)
        if self.connection is not connection:
            raise BrokerDown(f"The connection to the broker at {connection.url} has ended.")

    def close(self) -> None:
        """Free those who wait for a connection, once `run` has been cancelled."""
        self._is_closed = True
        self.changed.notify()

    async def flush(self) -> None:
        for part in self.parts:
            if isinstance(part, FlushingPart):
                await part.flush()

    async def run(self) -> None:
        """Only a bug or a failure of the store ends this."""
        pause = _FIRST_BACKOFF_S
        while True:
            began, served = time.monotonic(), self._retry_requested.count
            self._attempts_begun += 1
            try:
                await self._attempt()
            except BrokerError as error:
                self._failure = error
            finally:
                if self.connection and self.report.state == "up":
                    self.report.last_success = time.time()
                self.connection = None
                self._attempts_ended += 1
                self._update_report()
            if time.monotonic() - began > _STABLE_S:
                pause = _FIRST_BACKOFF_S
            team = self.engine.core.snapshot.teams.get(self.team)
            spread = max(1, len(team.readers) / _MEMBERS_AT_ONCE) if team else 1
            await self._retry_requested.wait(served, pause * random.uniform(0.5, spread))
            refused = isinstance(self._failure, BrokerRefused)
            pause = min(pause * 2, _MAX_BACKOFF_WHEN_REFUSED_S if refused else _MAX_BACKOFF_S)

    async def _attempt(self) -> None:
        async with connect(self.setting) as connection:
            await connection.check_jetstream()
            self.connection = connection
            self._failure, self._has_read_log = None, False
            self._update_report()
            try:
                async with asyncio.TaskGroup() as group:
                    for part in self.parts:
                        group.create_task(part.run(connection))
                    raise await connection.wait_until_lost()
            except ExceptionGroup as errors:
                error = _first(errors)
        # What a part met is likely to come again, so it stays shown over the next connection.
        if isinstance(error, BrokerError) and not isinstance(error, BrokerDown):
            self.report_trouble("session", error, _SHOW_FAULT_S)
        raise error

    def _update_report(self) -> None:
        now, report = time.monotonic(), self.report
        self._troubles = {
            source: (error, until)
            for source, (error, until) in self._troubles.items()
            if until is None or until > now
        }
        errors = [each for each, _ in self._troubles.values()]
        if self._failure:  # A wipe is mended at once, so it hides no other trouble.
            errors = [self._failure, *errors] if self._failure.state == "wiped" else [self._failure]
        before = report.state, report.error, report.carries_mail
        if errors:
            worst = min(errors, key=lambda error: _WORST_FIRST.index(error.state))
            report.state, report.error, report.next_step = worst.state, worst.cause, worst.next_step
        else:
            report.state = "up" if self.connection else "connecting"
            report.error = report.next_step = None
        report.carries_mail = report.state != "connecting" and not any(x.stops_mail for x in errors)
        if before != (report.state, report.error, report.carries_mail):
            if report.state == "up":
                report.last_success = time.time()
            logger.info("broker: %s", report.error or report.state)
            self.engine.schedule_step()
        self.changed.notify()


def _first(errors: Exception) -> Exception:
    """The error that says most: a bug, then any other than a broker that is down."""
    if not isinstance(errors, ExceptionGroup):
        return errors
    return min(
        map(_first, errors.exceptions),
        key=lambda error: (isinstance(error, BrokerError), isinstance(error, BrokerDown)),
    )

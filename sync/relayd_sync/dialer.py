"""Keeping one saved link up: dial, run, back off, dial again."""

import logging
import random
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING

import asyncssh

from relayd_auth.errors import RelaydError, Unreachable
from relayd_sync.carriers import open_carrier
from relayd_sync.dials import Dial
from relayd_sync.link import Link
from relayd_sync.report import LinkReport
from relayd_sync.ssh import Connection, Endpoint
from relayd_sync.worker import Pulse

if TYPE_CHECKING:
    from relayd_sync.engine import Engine

logger = logging.getLogger("relayd")

_FIRST_PAUSE_S = 0.2
LONGEST_PAUSE_S = 4.0
_LONGEST_PAUSE_WHEN_REFUSED_S = 60.0  # an sshd may ban a client that keeps failing to log in
_STABLE_S = 2.0


@asynccontextmanager
async def connect(endpoint: Endpoint, dial: Dial) -> AsyncIterator[Connection]:
    async with open_carrier(dial) as carrier:
        connection = await endpoint.dial(carrier.dup(), dial.peer)
        try:
            yield connection
        finally:
            connection.close()


class Dialer:
    def __init__(self, engine: "Engine", dial: Dial, last_success: float | None) -> None:
        self.dial = dial
        self.report = LinkReport(dial.peer, dialled=True, last_success=last_success)
        self.attempts_begun = 0
        self.attempts_failed = 0
        self._engine = engine
        self._hurry = Pulse()
        self.task = engine.tasks.start(self._run())

    def hurry(self) -> None:
        self._hurry.beat()

    async def _run(self) -> None:
        pause = _FIRST_PAUSE_S
        while True:
            hurried, began = self._hurry.count, time.monotonic()
            self.attempts_begun += 1
            why = await self._attempt()
            if self.report.state == "up":
                self.report.last_success = time.time()
                if time.monotonic() - began > _STABLE_S:
                    pause = _FIRST_PAUSE_S
            away = isinstance(why, Unreachable)
            if why.cause != self.report.error:
                logger.info("link to %s: %s", self.dial.carrier, why.cause)
            self.report.state = "away" if away else "refused"
            self.report.error, self.report.next_step = why.cause, why.next_step
            self.attempts_failed += 1
            self._engine.reconsider()
            await self._hurry.after(hurried, pause * random.uniform(0.5, 1))
            pause = min(pause * 2, LONGEST_PAUSE_S if away else _LONGEST_PAUSE_WHEN_REFUSED_S)

    async def _attempt(self) -> RelaydError:
        try:
            async with connect(self._engine.endpoint, self.dial) as connection:
                link = self._engine.new_link(connection, dialled=True)
                link.on_hello = self._came_up
                link.tasks.start(self._offer_and_follow(link))
                return await self._engine.run_link(link)
        except RelaydError as error:
            return error
        except Exception as error:
            logger.exception("dialling %s failed", self.dial.carrier)
            return Unreachable(f"Dialling failed ({error!r}).")

    async def _offer_and_follow(self, link: Link) -> None:
        try:
            await link.connection.offer_api()
        except (asyncssh.Error, asyncssh.ChannelListenError, OSError) as error:
            link.end(Unreachable(f"The link closed ({error})."))
        else:
            self._engine.start_following(link)

    def _came_up(self) -> None:
        logger.info("link to %s is up", self.dial.carrier)
        self.report = LinkReport(self.dial.peer, True, "up", last_success=time.time())

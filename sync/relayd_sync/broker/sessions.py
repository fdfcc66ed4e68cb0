"""This module starts and stops a session for each team, as its broker is set and removed."""

import asyncio
from typing import TYPE_CHECKING

from relayd_sync.broker.errors import BrokerError
from relayd_sync.broker.extra import require_nats
from relayd_sync.broker.settings import BrokerSetting, saved_brokers
from relayd_sync.files.transfer import FileTransfer
from relayd_sync.jobs.supervisor import JobSupervisor
from relayd_sync.links.engine import Engine
from relayd_sync.links.report import BrokerReport

if TYPE_CHECKING:
    from relayd_sync.broker.session import BrokerSession

_GATHER_S = 0.25


class BrokerSessions:
    """These are the node's sessions, by team. With no broker set, nothing of NATS is imported."""

    def __init__(self, engine: Engine, files: FileTransfer, jobs: JobSupervisor) -> None:
        self.by_team: dict[bytes, BrokerSession] = {}
        self._engine = engine
        self._files = files
        self._jobs = jobs
        self._settings: dict[bytes, BrokerSetting] = {}
        self._running: dict[bytes, asyncio.Task[None]] = {}
        self._refreshing = asyncio.Lock()

    async def start(self) -> None:
        await self.refresh()
        changed = self._engine.store.changed
        self._jobs.start("following broker settings", self.refresh, on=changed, gather_s=_GATHER_S)

    async def refresh(self) -> None:
        """Make the sessions match the saved settings."""
        async with self._refreshing:
            saved = await self._engine.store.read(saved_brokers)
            for team, setting in list(self._settings.items()):
                if saved.get(team) != setting:
                    await self._stop(team)
            for team in saved.keys() - self._settings.keys():
                self._start(team, saved[team])

    async def flush(self) -> None:
        """A session is replaced when its setting changes, or its node is admitted."""
        flushed: set[BrokerSession] = set()
        await self.refresh()
        while due := set(self.by_team.values()) - flushed:
            await asyncio.gather(*(session.flush() for session in due))
            flushed |= due
            await self.refresh()

    async def flush_files(self) -> None:
        """Call this only once a broker is set."""
        from relayd_sync.broker.file_exchange import FileExchange

        parts = (part for session in self.by_team.values() for part in session.parts)
        await asyncio.gather(*(x.move_files() for x in parts if isinstance(x, FileExchange)))

    def _start(self, team: bytes, setting: BrokerSetting) -> None:
        try:
            require_nats()
        except BrokerError as error:
            report = BrokerReport(error.state, error.cause, error.next_step)
        else:
            from relayd_sync.broker.assembly import build_session

            session = self.by_team[team] = build_session(team, setting, self._engine, self._files)
            name = f"using the broker of team {team.hex()[:8]}"
            self._running[team] = self._jobs.start(name, session.run)
            report = session.report
        self._settings[team] = setting
        self._engine.state.brokers[team] = report
        self._engine.schedule_step()

    async def _stop(self, team: bytes) -> None:
        if job := self._running.pop(team, None):
            job.cancel()
            await asyncio.wait([job])
            self.by_team.pop(team).close()
        del self._settings[team], self._engine.state.brokers[team]
        self._engine.schedule_step()

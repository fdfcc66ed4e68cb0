"""This module runs the replication core over real links, and wires their parts together."""

import asyncio
import socket
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial

import asyncssh

from relayd_auth.errors import Refused, RelaydError, Unreachable
from relayd_sync.jobs.supervisor import JobSupervisor
from relayd_sync.links.dialer import Dialer
from relayd_sync.links.follower import Follower
from relayd_sync.links.guard import PeerGuard
from relayd_sync.links.link import Link
from relayd_sync.links.peer_api import PeerApi
from relayd_sync.links.reporter import EngineReporter
from relayd_sync.links.signal_router import SignalRouter
from relayd_sync.links.state import EngineState
from relayd_sync.replication import queries
from relayd_sync.replication.core import PUSH_TIMEOUT_S, Fetch
from relayd_sync.server.http_server import HttpServer
from relayd_sync.storage.async_store import AsyncStore
from relayd_sync.storage.log import Log
from relayd_sync.transport.dials import Dial, saved_dials
from relayd_sync.transport.ssh import SshConnection, SshEndpoint
from relayd_sync.util import suspension
from relayd_sync.util.ratelimit import TokenBuckets
from relayd_sync.util.tasks import BackgroundTasks

_GATHER_S = 0.02  # A step waits so long, to leave the processor to the message that caused it.
_REPORT_EVERY_S = 30.0
_PROMPT_REPORTS, _REPORT_SPACING_S = 5, 1.0
_NON_MEMBER_TIMEOUT_S = 30.0
_MAX_NON_MEMBERS = 64


def _close(listener: socket.socket, _job: object) -> None:
    listener.close()


class Engine:
    """The engine dials and accepts links, gives the core its input, and carries out its actions."""

    def __init__(
        self, store: AsyncStore[Log], jobs: JobSupervisor, report_path: str, version: str
    ) -> None:
        self.state = state = EngineState(store, version)
        self.store, self.core, self.links = store, state.core, state.links
        self.counts, self.stepped = state.counts, state.stepped
        self.dialers: dict[bytes, Dialer] = {}
        self.reporter = EngineReporter(
            state, report_path, lambda: [dialer.report for dialer in self.dialers.values()]
        )
        self.guard = PeerGuard(state.counts, self.reporter)
        self.signals = SignalRouter(state, self.reporter)
        self._follower = Follower(state, self.reporter, self.guard, self.signals)
        self.api = PeerApi(state, self.guard, self._start_following)
        self._server = HttpServer(self.api.app)
        self._endpoint = SshEndpoint(store.key)
        self._jobs = jobs
        self._tasks = BackgroundTasks(jobs.report_one_off)
        self._stepping = asyncio.Lock()
        self._accepted = 0
        self._clock_reports = TokenBuckets(_PROMPT_REPORTS, _REPORT_SPACING_S)

    async def start(self, listeners: list[socket.socket]) -> None:
        self.store.changed.listeners.add(self._on_commit)
        await self.step()
        self._jobs.start("replicating", self._step_and_report, on=self.state.step_requested)
        self._jobs.start(
            "reporting on links",
            self._report_clocks,
            on=self.state.clocks_changed,
            gather_s=3 * _GATHER_S,
        )
        self._jobs.every(
            suspension.CHECK_EVERY_S, "noticing suspension", self.guard.suspension.check
        )
        for listener in listeners:
            listener.setblocking(False)
            name = f"accepting links ({listener.family.name})"
            job = self._jobs.start(name, partial(self._accept_next, listener))
            job.add_done_callback(partial(_close, listener))

    async def stop(self) -> None:
        self.store.changed.listeners.discard(self._on_commit)
        await self._tasks.stop(0.8)
        await self.reporter.publish()

    def schedule_step(self) -> None:
        self.state.schedule_step()

    def _new_link(self, connection: SshConnection, *, dialled: bool) -> Link:
        tasks = BackgroundTasks(partial(self._jobs.report_one_off, name="running a link"))
        link = Link(connection, self.store.key, self._server, tasks, dialled=dialled)
        self.links[link.number] = link
        self.core.connect(link.number, link.peer)
        return link

    async def _run_link(self, link: Link) -> RelaydError:
        try:
            return await link.run()
        finally:
            self.core.disconnect(link.number)
            del self.links[link.number]
            self.schedule_step()

    def _start_following(self, link: Link) -> None:
        async def step_and_follow() -> None:
            await self.step()  # so that the core has a place for the peer's first clocks
            await self._follower.follow(link)

        link.tasks.start(step_and_follow())

    async def _run_dialled(
        self, connection: SshConnection, on_hello: Callable[[], None]
    ) -> RelaydError:
        link = self._new_link(connection, dialled=True)
        link.on_hello = on_hello
        link.tasks.start(self._offer_and_follow(link))
        return await self._run_link(link)

    async def _offer_and_follow(self, link: Link) -> None:
        try:
            await link.connection.offer_api()
        except (asyncssh.Error, asyncssh.ChannelListenError, OSError) as error:
            link.end(Unreachable(f"The link closed ({error})."))
        else:
            self._start_following(link)

    async def step(self) -> None:
        async with self._stepping:
            unconfirmed = self.core.unconfirmed_tips()
            earlier = self.core.snapshot
            followed = [link for link in self.links.values() if link.followed]
            snapshot, dials = await self.store.read(
                lambda log: (queries.take_snapshot(log, unconfirmed, earlier), saved_dials(log))
            )
            for action in self.core.step(snapshot, time.monotonic()):
                link = self.links[action.link]
                if isinstance(action, Fetch):
                    link.tasks.start(self._follower.fetch(link, action))
                else:
                    self.reporter.record_fault(link.peer, "sent an event and left a gap before it")
            self._update_dialers(dials)
            for link in followed:
                if not self.state.shares_any_team(link.peer):
                    link.end(Unreachable("The two nodes no longer share a team."))
            for number in self.core.take_links_to_tell():
                self.links[number].outgoing_ready.notify()
        self.stepped.notify()

    def _on_commit(self) -> None:
        for link in self.links.values():
            link.outgoing_ready.notify()
        self.state.step_requested.notify()

    async def _step_and_report(self) -> float | None:
        await asyncio.sleep(_GATHER_S)
        await self.step()
        if self.reporter.is_due:
            await self.reporter.publish()
        return PUSH_TIMEOUT_S / 2 if self.core.waiting else None

    async def _report_clocks(self) -> float:
        """Each message moves the neighbours' clocks, so steady traffic is reported in batches."""
        self._clock_reports.charge(self.core.me, 1)
        await asyncio.sleep(self._clock_reports.debt_s(self.core.me))
        if await self.reporter.publish():
            self.stepped.notify()
        return _REPORT_EVERY_S

    def _update_dialers(self, dials: list[Dial]) -> None:
        for peer, dialer in list(self.dialers.items()):
            if dialer.dial not in dials:
                self.dialers.pop(peer).task.cancel()
                self.state.is_report_due = True
        successes = {link.peer: link.last_success for link in self.reporter.previous.links}
        for dial in dials:
            if dial.peer not in self.dialers:
                self.dialers[dial.peer] = Dialer(
                    dial,
                    successes.get(dial.peer),
                    self.state,
                    self._endpoint,
                    self._tasks,
                    self._run_dialled,
                )
                self.state.is_report_due = True

    async def _accept_next(self, listener: socket.socket) -> float:
        with suppress(ConnectionAbortedError):  # The dialler gave up before it was accepted.
            carrier, _ = await asyncio.get_running_loop().sock_accept(listener)
            members = sum(link.followed and not link.dialled for link in self.links.values())
            if self._accepted - members < _MAX_NON_MEMBERS:
                self._tasks.start(self._accept(carrier))
            else:
                carrier.close()
        return 0.0

    async def _accept(self, carrier: socket.socket) -> None:
        self._accepted += 1
        try:
            if connection := await self._endpoint.accept(carrier):
                link = self._new_link(connection, dialled=False)
                link.tasks.start(self._drop_if_not_member(link))
                await self._run_link(link)
        finally:
            self._accepted -= 1

    async def _drop_if_not_member(self, link: Link) -> None:
        await asyncio.sleep(_NON_MEMBER_TIMEOUT_S)
        if not link.followed:
            link.end(Refused("It shares no team with this node."))

"""Runs the replication core over real links."""

import asyncio
import logging
import socket
import time

import msgspec

from relayd_auth.errors import Refused, RelaydError, Unreachable
from relayd_sync import outgoing
from relayd_sync.core import PATIENCE_S, Fetch, Replicator
from relayd_sync.dialer import Dialer
from relayd_sync.dials import Dial, saved_dials
from relayd_sync.events import Misbehaviour
from relayd_sync.feed import Tail
from relayd_sync.follower import fetch, follow
from relayd_sync.ingest import WaitingRoom
from relayd_sync.link import Link
from relayd_sync.log import Log
from relayd_sync.peer_api import peer_app
from relayd_sync.reporter import Reporter
from relayd_sync.serving import HttpServer, Tasks
from relayd_sync.signalling import Signalling
from relayd_sync.ssh import Connection, Endpoint
from relayd_sync.suspension import Suspension
from relayd_sync.worker import Pulse, Worker

logger = logging.getLogger("relayd")

_STEP_S_PER_LINK = 0.02  # steps are spaced so that announcing costs the same at any fleet size
_STRANGER_S = 30.0
_MAX_STRANGERS = 64


class Counts(msgspec.Struct):
    received: int = 0
    stored: int = 0
    faults: int = 0


class Engine:
    def __init__(self, store: Worker[Log], report_path: str, version: str) -> None:
        self.store = store
        self.version = version
        self.core = Replicator(store.key.public)
        self.endpoint = Endpoint(store.key)
        self.links: dict[int, Link] = {}
        self.dialers: dict[bytes, Dialer] = {}
        self.counts = Counts()
        self.stepped = Pulse()  # routes, links or the report may have changed
        self.tasks = Tasks()
        self.tail = Tail(store)
        self.waiting = WaitingRoom()
        self.signals = Signalling(self)
        self.reporter = Reporter(self, report_path)
        self._server = HttpServer(peer_app(self))
        self._suspension = Suspension()
        self._stirred = Pulse()
        self._stepping = asyncio.Lock()
        self._accepted = 0

    async def start(self, listeners: list[socket.socket]) -> None:
        self.store.changed.listeners.add(self._committed)
        await self.step()
        self.tasks.start(self._keep_stepping())
        self.tasks.start(self._suspension.watch())
        for listener in listeners:
            self.tasks.start(self._listen(listener))

    async def stop(self) -> None:
        self.store.changed.listeners.discard(self._committed)
        await self.tasks.stop(0.8)
        await self.reporter.publish()

    def reconsider(self) -> None:
        self._stirred.beat()

    def knows(self, peer: bytes) -> bool:
        return any(peer in team.readers for team in self.core.survey.teams.values())

    def new_link(self, connection: Connection, *, dialled: bool) -> Link:
        link = Link(connection, self.store.key, self._server, dialled=dialled)
        self.links[link.number] = link
        self.core.connect(link.number, link.peer)
        return link

    async def run_link(self, link: Link) -> RelaydError:
        try:
            return await link.run()
        finally:
            self.core.disconnect(link.number)
            del self.links[link.number]
            self.reconsider()

    def start_following(self, link: Link) -> None:
        async def step_and_follow() -> None:
            await self.step()  # so that the core has a place for the peer's first clocks
            await follow(self, link)

        link.tasks.start(step_and_follow())

    def punish(self, link: Link, fault: Misbehaviour) -> None:
        if self._suspension.just_ended():  # every deadline has run out; a real fault will recur
            link.end(Unreachable("This node was stopped for a while."))
            return
        self.counts.faults += 1
        self.reporter.fault(link.peer, str(fault))
        link.end(Refused(f"That node {fault}.", "If it goes on, run `relayd team remove-node`."))

    async def step(self) -> None:
        async with self._stepping:
            doubtful = self.core.doubtful()
            followed = [link for link in self.links.values() if link.followed]
            survey, dials = await self.store.read(
                lambda log: (outgoing.survey(log, doubtful), saved_dials(log))
            )
            for action in self.core.step(survey, time.monotonic()):
                link = self.links[action.link]
                if isinstance(action, Fetch):
                    link.tasks.start(fetch(self, link, action))
                else:
                    self.reporter.fault(link.peer, "sent an event and left a gap before it")
            self._keep_dialling(dials)
            for link in followed:
                if not self.knows(link.peer):
                    link.end(Unreachable("The two nodes no longer share a team."))
                link.news.beat()
        self.stepped.beat()

    def _committed(self) -> None:
        for link in self.links.values():
            link.news.beat()
        self.reconsider()

    async def _keep_stepping(self) -> None:
        while True:
            seen = self._stirred.count
            try:
                await self.step()
                await self.reporter.publish()
            except Exception:
                logger.exception("replication could not read the store")
                await asyncio.sleep(10)
            await self._stirred.after(seen, PATIENCE_S / 2 if self.core.waiting else None)
            await asyncio.sleep(_STEP_S_PER_LINK * max(1, len(self.links)))

    def _keep_dialling(self, dials: list[Dial]) -> None:
        for peer, dialer in list(self.dialers.items()):
            if dialer.dial not in dials:
                self.dialers.pop(peer).task.cancel()
        successes = {link.peer: link.last_success for link in self.reporter.earlier.links}
        for dial in dials:
            if dial.peer not in self.dialers:
                self.dialers[dial.peer] = Dialer(self, dial, successes.get(dial.peer))

    async def _listen(self, listener: socket.socket) -> None:
        listener.setblocking(False)
        with listener:
            while True:
                try:
                    carrier, _ = await asyncio.get_running_loop().sock_accept(listener)
                except OSError as error:
                    logger.warning("cannot accept a link: %s", error)
                    await asyncio.sleep(1)
                    continue
                members = sum(link.followed and not link.dialled for link in self.links.values())
                if self._accepted - members < _MAX_STRANGERS:
                    self.tasks.start(self._accept(carrier))
                else:
                    carrier.close()

    async def _accept(self, carrier: socket.socket) -> None:
        self._accepted += 1
        try:
            if connection := await self.endpoint.accept(carrier):
                link = self.new_link(connection, dialled=False)
                link.tasks.start(self._dismiss_if_stranger(link))
                await self.run_link(link)
        finally:
            self._accepted -= 1

    async def _dismiss_if_stranger(self, link: Link) -> None:
        await asyncio.sleep(_STRANGER_S)
        if not link.followed:
            link.end(Refused("It shares no team with this node."))

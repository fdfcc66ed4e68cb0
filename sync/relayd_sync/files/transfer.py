"""This module brings in the files that this node needs, or that others need through it."""

import asyncio
import logging
import time
from collections.abc import Callable
from contextlib import suppress
from functools import cache, partial
from typing import Any

import msgspec

from relayd_auth.errors import RelaydError
from relayd_sync.files import protocol, routing
from relayd_sync.files.catalog import FileCatalog, FileKey, NamedFile
from relayd_sync.files.download import NeighbourSource
from relayd_sync.files.downloads import Downloads
from relayd_sync.files.neighbour import FileNeighbour, Inquiry
from relayd_sync.files.partial import DamagedCopy
from relayd_sync.files.reference import CHUNK_BYTES, FileRef
from relayd_sync.files.report import FileDelay, FileDelays
from relayd_sync.files.store import FileStore
from relayd_sync.jobs.supervisor import JobSupervisor
from relayd_sync.links.engine import Engine
from relayd_sync.links.link import Link
from relayd_sync.replication.frames import MAX_HOPS
from relayd_sync.replication.signals import Signal
from relayd_sync.storage.async_store import Notifier
from relayd_sync.storage.events import ProtocolViolation
from relayd_sync.storage.log import Log
from relayd_sync.util.cache_files import write_cache

logger = logging.getLogger("relayd")

_SMALL_BYTES = 4 * CHUNK_BYTES  # Small files have their own lane, so no large one delays them.
_REQUEST_LASTS_S = 3600.0
_REST_PER_STEP = 10  # Planning takes at most a tenth of the time, however many files wait.


def is_large(ref: FileRef) -> bool:
    return ref.size > _SMALL_BYTES


class _RelayedDemand(msgspec.Struct):
    """A neighbour asked this node to get a file for it."""

    hops: int
    until: float


class FileTransfer:
    """The transfer asks neighbours for missing files, and takes each from one that holds it."""

    def __init__(
        self, engine: Engine, catalog: FileCatalog[Any], store: FileStore, report_path: str
    ) -> None:
        self.catalog, self.store = catalog, store
        self.delays: FileDelays = {}
        self.held: list[NamedFile] = []  # the files here that some node still needs
        self.planned = Notifier()
        self._broker_delays: dict[bytes, dict[FileRef, FileDelay]] = {}  # by team
        self._engine, self._core = engine, engine.core
        self._report_path, self._reported = report_path, b""
        self._neighbours: dict[int, FileNeighbour] = {}
        self._missing: dict[FileKey, NamedFile] = {}
        self._requests: dict[FileKey, dict[bytes, _RelayedDemand]] = {}  # by who asked
        self._recorded: set[FileKey] = set()
        self._changed, self._planning = Notifier(), asyncio.Lock()
        self._checking = asyncio.Lock()
        self.downloads = Downloads(
            engine.store, catalog, store, self._changed.notify, self._arrived
        )

    def start(self, jobs: JobSupervisor) -> None:
        self._engine.stepped.listeners.add(self._changed.notify)  # which follows every commit
        self._engine.signals.handlers[protocol.CHANGED] = self._on_neighbour_changed
        jobs.start("moving files", self._step, on=self._changed)

    def fetch_for(self, peer: bytes, key: FileKey, hops: int) -> None:
        if routing.leads_on(self._core, key[0], peer, self._ways_on(key[0], peer)):
            requests = self._requests.setdefault(key, {})
            if peer not in requests or requests[peer].hops != hops - 1:
                self._changed.notify()
            requests[peer] = _RelayedDemand(hops - 1, time.monotonic() + _REQUEST_LASTS_S)

    def is_linked(self, team: bytes, node: bytes) -> bool:
        """Whether the way to that node begins with an SSH link that carries files."""
        route = self._core.routes.get(team, {}).get(node)
        return route is not None and route.link in self._neighbours

    def to_take_from_broker(self, team: bytes) -> list[NamedFile]:
        """The missing files that are for this node, or for one behind its SSH links."""
        core, known = self._core, self._engine.reporter.neighbours()
        return [
            file
            for file in self._missing.values()
            if file.team == team
            and routing.is_taken_from_broker(core, file, known, self._requests.get(file.key, {}))
        ]

    def hops_left(self, file: NamedFile) -> int:
        return self._hops(file, self._core.me) or 0

    def set_broker_delays(self, team: bytes, delays: dict[FileRef, FileDelay]) -> None:
        if delays != self._broker_delays.get(team, {}):
            self._broker_delays[team] = delays
            self._changed.notify()

    async def check_own_copy(self, ref: FileRef) -> None:
        """A copy that has gone bad on this disk must make way for a good one."""
        async with self._checking:
            with suppress(FileNotFoundError):
                if not await asyncio.to_thread(self.store.is_intact, ref.sha256):
                    logger.warning("the file %s is damaged on this disk", ref.sha256.hex())
                    self.store.demote(ref)
                    self._engine.schedule_step()

    async def flush(self, link: Link | None = None) -> None:
        """Wait until no more can come in now: at all, or from that link or for its sake."""
        self.downloads.held_back.clear()
        for neighbour in self._neighbours.values():
            neighbour.ask_again()
        while True:
            seen = self._changed.count
            await self._plan()
            asking = any(neighbour.is_asking for neighbour in self._neighbours.values())
            if not asking and not any(self._concerns(link, x) for x in self._neighbours.values()):
                return
            began = time.monotonic()
            await self._changed.wait(seen)
            await asyncio.sleep(0.05 - (time.monotonic() - began))

    def _concerns(self, link: Link | None, neighbour: FileNeighbour) -> bool:
        if link in (None, neighbour.link):
            return bool(neighbour.busy_lanes)
        return any(
            link and link.peer in self._requests.get(file.key, ())
            for file, _ in self.downloads.active.values()
        )

    async def _step(self) -> float | None:
        began = time.monotonic()
        await self._plan()
        await asyncio.sleep(min((time.monotonic() - began) * _REST_PER_STEP, 1.0))
        times = [until for _, until in self.downloads.held_back.values()]
        for neighbour in self._neighbours.values():
            times += [x.not_before if x.held else x.due for x in neighbour.inquiries.values()]
        return min((at - time.monotonic() for at in times if at > began), default=None)

    async def _plan(self) -> None:
        async with self._planning:
            now = time.monotonic()
            self._requests = {
                key: live
                for key, requests in self._requests.items()
                if (live := {peer: x for peer, x in requests.items() if x.until > now})
            }
            survey = partial(self._survey, requested=list(self._requests))
            self._missing, held = await self._engine.store.read(survey)
            for key in self.downloads.held_back.keys() - self._missing.keys():
                del self.downloads.held_back[key]
            self._neighbours = {
                number: self._neighbours.get(number) or FileNeighbour(link)
                for number, link in self._engine.links.items()
                if link.is_up and link.capability >= protocol.CAPABILITY
            }
            for file, task in self.downloads.active.values():
                if file.key not in self._missing and not self.store.has(file.ref.sha256):
                    task.cancel()
            self._update_inquiries()
            for neighbour in self._neighbours.values():
                self._start_work(neighbour)
            for file in held:  # The file may have come just before a crash.
                self._requests.pop(file.key, None)
                if self._core.me in file.needed_by and file.key not in self._recorded:
                    await self._record(file)
            self._recorded &= {file.key for file in held}
            self.held = held
            await self._report(held)
        self.planned.notify()

    def _survey(
        self, log: Log, requested: list[FileKey]
    ) -> tuple[dict[FileKey, NamedFile], list[NamedFile]]:
        files = {file.key: file for file in self.catalog.wanted(log)}
        for key in requested:
            if key not in files and (file := self.catalog.find(log, *key)):
                files[key] = file
        missing = {key: file for key, file in files.items() if not self.store.has(file.ref.sha256)}
        return missing, [file for key, file in files.items() if key not in missing]

    def _ways_on(self, team: bytes, peer: bytes) -> set[bytes]:
        """The nodes that this one can pass a file to. A gateway has the whole team for that."""
        known, core = self._engine.reporter.neighbours(), self._core
        if team in self._engine.state.brokers and not core.is_on_broker(team, peer):
            state = core.snapshot.teams.get(team)
            return known | (state.readers - {core.me}) if state else known
        return known

    def _update_inquiries(self) -> None:
        core, ways_on = self._core, cache(self._ways_on)
        for number, neighbour in self._neighbours.items():
            peer, earlier = neighbour.link.peer, neighbour.inquiries
            neighbour.inquiries = {
                key: earlier.get(key) or Inquiry()
                for key, file in self._missing.items()
                if core.shares(peer, file.team)
                and (
                    self._hops(file, peer) is not None
                    or routing.is_between(core, file, number, peer, ways_on(file.team, peer))
                )
            }
        for key, file in self._missing.items():
            asked = {n: x.inquiries[key] for n, x in self._neighbours.items() if key in x.inquiries}
            # Only when no neighbour has the file is any put to the trouble of getting it.
            if all(x.answered and (x.failures or not x.held) for x in asked.values()):
                for number in (routing.links_to_sources(core, file) & asked.keys()) or asked:
                    hops = self._hops(file, self._neighbours[number].link.peer) or 0
                    if hops and not asked[number].hops:
                        asked[number].due = 0.0
                    asked[number].hops = hops

    def _hops(self, file: NamedFile, peer: bytes) -> int | None:
        """How much further that peer may pass on a request. None if nobody asked for the file."""
        if self._core.me in file.needed_by:
            return MAX_HOPS
        requests = self._requests.get(file.key, {})
        return max((x.hops for asker, x in requests.items() if asker != peer), default=None)

    def _start_work(self, neighbour: FileNeighbour) -> None:
        if not neighbour.is_asking and neighbour.due():
            neighbour.is_asking = True
            neighbour.link.tasks.start(self._ask(neighbour))
        for large in {False, True} - neighbour.busy_lanes:
            if self._next_file(neighbour, large):
                neighbour.busy_lanes.add(large)
                neighbour.link.tasks.start(self._run_lane(neighbour, large))

    async def _ask(self, neighbour: FileNeighbour) -> None:
        try:
            await neighbour.ask()
        finally:
            neighbour.is_asking = False
            self._changed.notify()

    def _next_file(self, neighbour: FileNeighbour, large: bool) -> NamedFile | None:
        now = time.monotonic()
        ready = (
            self._missing[key]
            for key, inquiry in neighbour.inquiries.items()
            if inquiry.held and inquiry.not_before <= now and key in self._missing
            if is_large(key[1]) == large and self.downloads.may_take(self._missing[key])
        )
        me = self._core.me
        return min(ready, key=lambda file: (me not in file.needed_by, file.ref.size), default=None)

    async def _run_lane(self, neighbour: FileNeighbour, large: bool) -> None:
        try:
            while file := self._next_file(neighbour, large):
                await self._take_from(neighbour, file)
        finally:
            neighbour.busy_lanes.discard(large)
            self._changed.notify()

    async def _take_from(self, neighbour: FileNeighbour, file: NamedFile) -> None:
        link, inquiry = neighbour.link, neighbour.inquiries.get(file.key) or Inquiry()
        inquiry.held = False  # If it is still missing after this, the neighbour is asked again.
        try:
            await self.downloads.take(
                file, NeighbourSource(link.file_client, neighbour.sizer, file)
            )
        except DamagedCopy:
            inquiry.damaged = True
            inquiry.failed(FileDelay("{node} sent a damaged copy, which was refused", link.peer))
        except (RelaydError, ProtocolViolation, TimeoutError):
            inquiry.failed(FileDelay("{node} stopped sending it", link.peer))
        else:
            inquiry.held = file.key in self.downloads.held_back

    async def _arrived(self, file: NamedFile) -> None:
        self._missing.pop(file.key, None)
        await self._record(file)
        self._tell(file.team, lambda peer: True)

    async def _record(self, file: NamedFile) -> None:
        await self._engine.store.write(lambda log: self.catalog.arrived(log, file))
        self._recorded.add(file.key)

    def _tell(self, team: bytes, chosen: Callable[[bytes], bool]) -> None:
        for peer in {neighbour.link.peer for neighbour in self._neighbours.values()}:
            if chosen(peer) and self._core.shares(peer, team):
                self._engine.signals.send(team, protocol.CHANGED, b"", peer)

    def _on_neighbour_changed(self, signal: Signal) -> None:
        for neighbour in self._neighbours.values():
            if neighbour.link.peer == signal.origin and neighbour.inquiries:
                neighbour.ask_again()
                self._changed.notify()

    async def _report(self, held: list[NamedFile]) -> None:
        earlier, me = self.delays, self._core.me
        self.delays = {
            file.ref.sha256: delay for file in self._missing.values() if (delay := self._why(file))
        }
        for (team, ref), requests in self._requests.items():
            if self.delays.get(ref.sha256) != earlier.get(ref.sha256):
                self._tell(team, requests.__contains__)
        # A node that only passes a file on has nothing to tell its own user.
        own = {file.ref.sha256 for file in self._missing.values() if me in file.needed_by}
        shown = {sha256: delay for sha256, delay in self.delays.items() if sha256 in own}
        for file in held:
            if old := self._old_neighbour(file, file.needed_by):
                shown[file.ref.sha256] = _needs_upgrade(old)
        packed = msgspec.msgpack.encode(shown)
        if packed != self._reported:
            written = await asyncio.to_thread(write_cache, self._report_path, packed)
            self._reported = packed if written else b""

    def _why(self, file: NamedFile) -> FileDelay | None:
        if file.key in self.downloads.held_back:
            return self.downloads.held_back[file.key][0]
        if file.ref.sha256 in self.downloads.active:
            return None
        if delay := self._broker_delays.get(file.team, {}).get(file.ref):
            return delay
        asked = [
            x.inquiries[file.key] for x in self._neighbours.values() if file.key in x.inquiries
        ]
        if any(not x.answered or (x.held and not x.failures) for x in asked):
            return None
        if old := self._old_neighbour(file, file.sources):
            return _needs_upgrade(old)
        if delays := [inquiry.delay for inquiry in asked if inquiry.delay]:
            return max(delays, key=lambda delay: delay.needs_person)
        reachable = self._core.routes.get(file.team, {}).keys() | {self._core.me}
        if away := sorted(file.sources - reachable):
            return FileDelay("{node} has it, and is away", away[0])
        return FileDelay("no node that can be reached has offered it")

    def _old_neighbour(self, file: NamedFile, nodes: frozenset[bytes]) -> bytes | None:
        """A neighbour that cannot carry files, and is the way to one of these nodes."""
        routes, links = self._core.routes.get(file.team, {}), self._engine.links
        numbers = (routes[node].link for node in sorted(nodes) if node in routes)
        ways = (links[number] for number in numbers if number in links)
        return next((x.peer for x in ways if x.is_up and x.capability < protocol.CAPABILITY), None)


def _needs_upgrade(node: bytes) -> FileDelay:
    return FileDelay("{node} cannot carry files until relayd is upgraded there", node, True)

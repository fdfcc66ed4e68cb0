"""This module tells each team this node's version, links and problems, past hubs too."""

import asyncio
import time
from contextlib import suppress
from functools import partial

import msgspec

import relayd
from relayd.daemon.record import running_daemon
from relayd.daemon.runtime import Runtime
from relayd.daemon.state_sharing import StateSharing
from relayd.status.lag import LagCheck, node_progress
from relayd.status.node_problems import RECHECK_S, STARTING_S, own_problems
from relayd.status.single_points import dialled_peers
from relayd.store.node import Node
from relayd.store.ordering import TOLERATED_SKEW_S
from relayd.stubs.old_nodes import is_old_version, last_contacts
from relayd.system.clock import seconds_since_boot
from relayd.teams.node_reports import NodeReport, ReportedProblem, read_node_reports
from relayd_sync.links.report import EngineReport, NodeContact
from relayd_sync.replication.signals import Signal
from relayd_sync.storage.async_store import Notifier
from relayd_sync.util.cache_files import write_cache

_KIND = "node.word"
_DEBOUNCE_S = 2.0  # also long enough for a new link's routes to settle
_RECHECK_S = 60.0
_SKEW_RECHECK_S = 3.0  # how often to look whether this machine's clock has been set
_JITTER_S = 10  # a smaller change of skew may be only a slow link


def _heights(teams: list[bytes], node: Node) -> dict[bytes, dict[bytes, int]]:
    return {team: node.clock(team).heights() for team in teams}


def _dials(links: EngineReport, node: Node) -> dict[bytes, list[bytes]]:
    peers = dialled_peers(node, links)
    return {team: sorted(peers.intersection(keys)) for team, keys in node.readers().items()}


def _skew_s(signal: Signal, known_s: int) -> int:
    skew_s = round(signal.wall_ms / 1000 - time.time())
    if abs(skew_s) <= TOLERATED_SKEW_S:
        return 0
    return known_s if abs(skew_s - known_s) < _JITTER_S else skew_s


class StatusPublisher:
    def __init__(self, runtime: Runtime) -> None:
        self.changed = Notifier()  # the file has been written
        self.problems: dict[bytes, list[ReportedProblem]] = {}  # this node's, as last found
        self._runtime, self._engine = runtime, runtime.engine
        self._reports, self._received = read_node_reports(runtime.home), Notifier()
        self._lag_checks: dict[bytes, LagCheck] = {}
        self._reachable: dict[bytes, set[bytes]] = {}
        self._booted_at = time.time() - seconds_since_boot()  # it moves when the clock is set
        self._sharing = runtime.part(StateSharing)
        self._sharing.listen(_KIND, self._on_signal)
        self._sharing.on_digest, self._sharing.is_old = self._check_skew, self._is_old
        for team, contacts in self._engine.reporter.previous.contacts.items():
            words = self._reports.get(team, {})
            self._keep_progress(team, contacts, {k for k in words if not words[k].on_leaving})
        jobs, stepped = runtime.jobs, self._engine.stepped
        stepped.listeners.add(self._on_step)
        jobs.start(
            "sharing status",
            self._publish_all,
            on=stepped,
            gather_s=_DEBOUNCE_S,
            delay_s=_DEBOUNCE_S,
        )
        jobs.start(
            "looking for problems", self._find_problems, on=runtime.store.changed, gather_s=1.0
        )
        jobs.start(
            "reporting on nodes", self._write_file, on=self._received, gather_s=_DEBOUNCE_S / 4
        )

    async def _find_problems(self) -> float:
        """They are kept with the other nodes' reports, so a restart knows when each began."""
        if not running_daemon(self._runtime.home):  # It is still starting.
            return STARTING_S
        self.problems = await self._runtime.store.read(own_problems)
        for team, problems in self.problems.items():
            if problems != self._problems(team):
                own = NodeReport(relayd.__version__, [], {}, problems=problems)
                self._reports.setdefault(team, {})[self._runtime.store.key.public] = own
                self._received.notify()
                self._engine.schedule_step()
        return RECHECK_S

    def _problems(self, team: bytes) -> list[ReportedProblem]:
        own = self._reports.get(team, {}).get(self._runtime.store.key.public)
        return own.problems if own else []

    def _is_old(self, team: bytes, node: bytes) -> bool:
        word = self._reports.get(team, {}).get(node)
        return word is not None and is_old_version(word.version)

    def _on_signal(self, signal: Signal) -> None:
        with suppress(msgspec.ValidationError):
            word = msgspec.msgpack.decode(signal.payload, type=NodeReport)
            words = self._reports.setdefault(signal.team, {})
            earlier, words[signal.origin] = words.get(signal.origin), word
            known_s = earlier.skew_s if earlier else 0
            word.skew_s = _skew_s(signal, known_s)
            if word != earlier:
                self._received.notify()
            is_old = is_old_version(word.version)
            has_moved = earlier is None or word.neighbours != earlier.neighbours
            # It needs a new report to measure its clock by, or it may have missed ours.
            if word.skew_s != known_s or (is_old and has_moved):
                self._sharing.resend(signal.team, signal.origin)
                self._engine.schedule_step()

    def _check_skew(self, signal: Signal) -> None:
        """A clock that drifts makes no new report, so it is noticed by the digests."""
        word = self._reports.get(signal.team, {}).get(signal.origin)
        if word and _skew_s(signal, word.skew_s) != word.skew_s:
            self._sharing.resend(signal.team)

    def _on_step(self) -> None:
        for team, routes in self._engine.core.routes.items():
            earlier = self._reachable.get(team, set())
            if routes.keys() != earlier:
                self._reachable[team] = set(routes)
                if lost := earlier - routes.keys():
                    contacts = self._engine.reporter.current().contacts.get(team, {})
                    self._keep_progress(team, contacts, lost)

    def _keep_progress(
        self, team: bytes, contacts: dict[bytes, NodeContact], lost: set[bytes]
    ) -> None:
        """Note how far these nodes had come, since their hub will go on without them."""
        words = self._reports.get(team, {})
        for key, progress in node_progress(contacts, words, lost).items():
            if key in lost and key in words:
                words[key].on_leaving = progress
                self._received.notify()

    async def _publish_all(self) -> float:
        teams = [team for team, routes in self._engine.core.routes.items() if routes]
        earlier, self._booted_at = self._booted_at, time.time() - seconds_since_boot()
        if abs(self._booted_at - earlier) > _JITTER_S:
            for team in teams:
                self._sharing.resend(team)
        links = self._engine.reporter.current()
        dials = await self._runtime.store.read(partial(_dials, links))
        due_in_s = _SKEW_RECHECK_S if self._sees_skew() else _RECHECK_S
        # A clock is as long as the roster, and most nodes of a large team have no use for it.
        clocked = [team for team in teams if self._reaches_old(team) or self._leads_on(team, links)]
        heights = await self._runtime.store.read(partial(_heights, clocked))
        for team in teams:
            self._publish(team, links, heights.get(team, {}), dials.get(team, []))
            if (check := self._lag_checks.get(team)) and not check.is_settled:
                due_in_s = 0.0
        return due_in_s

    def _reaches_old(self, team: bytes) -> bool:
        return any(self._is_old(team, node) for node in self._engine.core.routes.get(team, ()))

    def _leads_on(self, team: bytes, links: EngineReport) -> bool:
        """Whether other nodes reach a neighbour through this one."""
        neighbours = sum(way.hops == 1 for way in self._engine.core.routes.get(team, {}).values())
        return neighbours > (0 if team in links.brokers else 1)

    def _sees_skew(self) -> bool:
        routes = self._engine.core.routes
        return any(
            word.skew_s and node in routes.get(team, ())
            for team, words in self._reports.items()
            for node, word in words.items()
        )

    def _publish(
        self, team: bytes, links: EngineReport, heights: dict[bytes, int], dials: list[bytes]
    ) -> None:
        routes = self._engine.core.routes.get(team, {})
        neighbours = sorted(node for node, route in routes.items() if route.hops == 1)
        # Release 0.1 needs each node's own clock, and as a hub it names no node that lags.
        told = heights if self._reaches_old(team) else {}
        word = NodeReport(relayd.__version__, neighbours, told, problems=self._problems(team))
        word.met, word.dials = last_contacts(links, team), dials
        if broker := links.brokers.get(team):
            word.broker, word.is_level = broker.state, broker.is_level
        if self._leads_on(team, links):
            check = self._lag_checks.setdefault(team, LagCheck())
            check.update(links.contacts.get(team, {}), heights, len(neighbours))
            word.lagging = check.lagging
        else:
            self._lag_checks.pop(team, None)
        self._sharing.publish(team, _KIND, msgspec.msgpack.encode(word))

    async def _write_file(self) -> None:
        if self._received.count:
            packed = msgspec.msgpack.encode(self._reports)
            await asyncio.to_thread(write_cache, self._runtime.home.node_report, packed)
            self.changed.notify()

"""Keeps the report file in step with the engine."""

import asyncio
import logging
import time
from typing import TYPE_CHECKING

import msgspec

from relayd_sync.caches import write_cache
from relayd_sync.report import Contact, Fault, LinkReport, LinkState, Report, read_report

if TYPE_CHECKING:
    from relayd_sync.engine import Engine

logger = logging.getLogger("relayd")

_KEPT_FAULTS = 32
_KEPT_FAULTS_PER_PEER = 4  # so that one node's faults cannot push out another's
_REFRESH_S = 60.0  # how stale `last_seen` may be after a crash


class Reporter:
    def __init__(self, engine: "Engine", path: str) -> None:
        self.earlier = read_report(path)
        self.troubles: dict[bytes, str] = {}
        self._engine = engine
        self._path = path
        self._contacts = self.earlier.contacts
        self._inbound = {link.peer: link for link in self.earlier.links if not link.dialled}
        self._faults: dict[tuple[bytes, str], Fault] = {}
        self._written = b""
        self._writing = asyncio.Lock()
        for contacts in self._contacts.values():
            for contact in contacts.values():
                contact.reachable = False
        for link in self._inbound.values():
            link.state = "away"

    def fault(self, peer: bytes, what: str) -> None:
        if self._faults.pop((peer, what), None) is None:
            logger.warning("node %s %s", peer.hex()[:12], what)
        self._faults[peer, what] = Fault(peer, what, time.time())
        for older in [key for key in self._faults if key[0] == peer][:-_KEPT_FAULTS_PER_PEER]:
            del self._faults[older]
        if len(self._faults) > _KEPT_FAULTS:
            del self._faults[next(iter(self._faults))]
        self._engine.reconsider()

    def current(self) -> Report:
        now = time.time()
        self._update_contacts(now)
        return Report(self._links(now), self._contacts, list(self._faults.values()), self.troubles)

    async def publish(self) -> None:
        async with self._writing:
            packed = msgspec.msgpack.encode(self.current())
            if packed != self._written and await asyncio.to_thread(write_cache, self._path, packed):
                self._written = packed

    def _update_contacts(self, now: float) -> None:
        core, links = self._engine.core, self._engine.links
        for team, routes in core.routes.items():
            contacts = self._contacts.setdefault(team, {})
            for node in routes.keys() | contacts.keys():
                contact, route = contacts.setdefault(node, Contact(now)), routes.get(node)
                reachable = route is not None
                if reachable != contact.reachable or (
                    route and now - contact.last_seen > _REFRESH_S
                ):
                    contact.last_seen = now
                contact.reachable = reachable
                contact.via = links[route.link].peer if route and route.hops > 1 else None
                if route and route.hops == 1 and (heard := core.heard(route.link, team)):
                    contact.heights = heard.clock.heights()
                    contact.version = links[route.link].version
                elif route:
                    contact.heights = None

    def _links(self, now: float) -> list[LinkReport]:
        engine = self._engine
        live = {(link.peer, link.dialled): link for link in engine.links.values() if link.is_up}
        for peer, dialled in live:
            if not dialled:
                self._inbound.setdefault(peer, LinkReport(peer, dialled=False))
        for peer, report in list(self._inbound.items()):
            state: LinkState = "up" if (peer, False) in live else "away"
            if state != report.state:
                report.state, report.last_success = state, now
            if not engine.knows(peer):
                del self._inbound[peer]
        reports = [dialer.report for dialer in engine.dialers.values()] + [*self._inbound.values()]
        for report in reports:
            link = live.get((report.peer, report.dialled))
            report.refused_teams = sorted(engine.core.refused_teams(link.number)) if link else []
        return reports

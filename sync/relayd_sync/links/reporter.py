"""This module keeps the report file up to date with the engine."""

import asyncio
import logging
import time
from collections.abc import Callable

from relayd_sync.links.report import (
    EngineReport,
    LinkReport,
    LinkState,
    NodeContact,
    PeerFault,
    pack_report,
    read_report,
)
from relayd_sync.links.state import EngineState
from relayd_sync.replication.peer_limits import LimitedActivity
from relayd_sync.util.cache_files import write_cache

logger = logging.getLogger("relayd")

_KEPT_FAULTS = 32
_KEPT_FAULTS_PER_PEER = 4  # so that one node's faults cannot push out another's
_REFRESH_S = 60.0  # how stale `last_seen` may be after a crash


class EngineReporter:
    """The reporter collects peers' faults and the state of the links, and writes the report."""

    def __init__(
        self, state: EngineState, path: str, dial_reports: Callable[[], list[LinkReport]]
    ) -> None:
        self.previous = read_report(path)
        self.store_errors: dict[bytes, str] = {}
        self._state = state
        self._dial_reports = dial_reports
        self._path = path
        self._contacts = self.previous.contacts
        self._inbound = {link.peer: link for link in self.previous.links if not link.dialled}
        self._faults: dict[tuple[bytes, str], PeerFault] = {}
        self._slowed: dict[bytes, dict[LimitedActivity, float]] = {}
        self._written = b""
        self._reported_routes = state.core.routes
        self._reported_errors: dict[bytes, str] = {}
        self._heights: dict[tuple[bytes, bytes], dict[bytes, int]] = {}  # the core's, as they grow
        self._writing = asyncio.Lock()
        for contacts in self._contacts.values():
            for contact in contacts.values():
                contact.reachable = False
        for link in self._inbound.values():
            link.state = "away"

    def record_fault(self, peer: bytes, what: str) -> None:
        if self._faults.pop((peer, what), None) is None:
            logger.warning("node %s %s", peer.hex()[:12], what)
        self._faults[peer, what] = PeerFault(peer, what, time.time())
        for older in [key for key in self._faults if key[0] == peer][:-_KEPT_FAULTS_PER_PEER]:
            del self._faults[older]
        if len(self._faults) > _KEPT_FAULTS:
            del self._faults[next(iter(self._faults))]
        self._state.schedule_step()

    def record_rate_limited(self, peer: bytes, what: LimitedActivity) -> None:
        """A flood calls this all the time, so most calls must change nothing."""
        excesses, now = self._slowed.setdefault(peer, {}), time.time()
        if abs(now - excesses.get(what, 0)) > _REFRESH_S:
            logger.warning("node %s is past the rate limit on %s", peer.hex()[:12], what)
            excesses[what] = now
            self._state.schedule_step()

    def neighbours(self) -> set[bytes]:
        """The nodes that this one dials or has been dialled by, whether they are up or not."""
        return {report.peer for report in self._dial_reports()} | self._inbound.keys()

    @property
    def is_due(self) -> bool:
        """Whether anything but the neighbours' clocks may have changed since the last report."""
        return (
            self._state.is_report_due
            or self._state.core.routes is not self._reported_routes
            or self.store_errors != self._reported_errors
        )

    def current(self) -> EngineReport:
        now = time.time()
        self._update_contacts(now)
        faults = list(self._faults.values())
        return EngineReport(
            self._links(now),
            self._contacts,
            faults,
            self.store_errors,
            self._slowed,
            self._state.brokers,
        )

    async def publish(self) -> bool:
        """Return whether the file changed."""
        async with self._writing:
            self._state.is_report_due, self._reported_routes = False, self._state.core.routes
            self._reported_errors = dict(self.store_errors)
            packed = pack_report(self.current())
            if packed == self._written:
                return False
            if not await asyncio.to_thread(write_cache, self._path, packed):
                self._state.is_report_due = True
                return False
            self._written = packed
            return True

    def _update_contacts(self, now: float) -> None:
        core, links = self._state.core, self._state.links
        for team, routes in core.routes.items():
            contacts = self._contacts.setdefault(team, {})
            for node in routes.keys() | contacts.keys():
                contact, route = contacts.setdefault(node, NodeContact(now)), routes.get(node)
                reachable = route is not None
                if reachable != contact.reachable or (
                    route and abs(now - contact.last_seen) > _REFRESH_S
                ):
                    contact.last_seen = now
                contact.reachable = reachable
                contact.by_broker = route is not None and route.by_broker
                if route and route.by_broker:
                    contact.via = route.gateway or None
                else:
                    contact.via = links[route.link].peer if route and route.hops > 1 else None
                if route and route.hops == 1 and (heard := core.heard(route.link, team)):
                    self._heights[team, node] = heard.heights
                    contact.heights = heard.heights.copy()  # Other threads read the report.
                    contact.version = links[route.link].version
                    contact.capability = links[route.link].capability
                elif route:
                    contact.heights = None
                    self._heights.pop((team, node), None)
                elif (team, node) in self._heights:  # Its link has just ended.
                    contact.heights = self._heights.pop((team, node))

    def _links(self, now: float) -> list[LinkReport]:
        live = {
            (link.peer, link.dialled): link for link in self._state.links.values() if link.is_up
        }
        for peer, dialled in live:
            if not dialled:
                self._inbound.setdefault(peer, LinkReport(peer, dialled=False))
        for peer, report in list(self._inbound.items()):
            state: LinkState = "up" if (peer, False) in live else "away"
            if state != report.state:
                report.state, report.last_success = state, now
            if not self._state.shares_any_team(peer):
                del self._inbound[peer]
        reports = [*self._dial_reports(), *self._inbound.values()]
        for report in reports:
            link = live.get((report.peer, report.dialled))
            report.refused_teams = (
                sorted(self._state.core.refused_teams(link.number)) if link else []
            )
        return reports

"""This module tells a team how this node's agents are, and keeps what other nodes tell."""

import asyncio
import time
from contextlib import suppress

import msgspec

from relayd.daemon.runtime import Runtime
from relayd.daemon.state_sharing import StateSharing
from relayd.seats.health import HealthReport, SeatHealth, read_health_reports
from relayd_sync.replication.signals import Signal
from relayd_sync.storage.async_store import Notifier
from relayd_sync.util.cache_files import write_cache

_KIND = "seats.health"
_RETRY_S = 60.0


def _for_wire(health: SeatHealth) -> SeatHealth:
    """Format 1 drops a whole report for one presence that it does not know."""
    is_limited = health.presence == "limited"
    return msgspec.structs.replace(health, presence="waiting") if is_limited else health


def _from_wire(health: SeatHealth) -> SeatHealth:
    return msgspec.structs.replace(health, presence="limited") if health.limit else health


def _dated(health: SeatHealth, earlier: dict[int, SeatHealth]) -> SeatHealth:
    """Add since when it has been as it is. For a node of format 1, the hearer does this."""
    before, now_ms = earlier.get(health.generation, health), int(time.time() * 1000)
    is_same = (before.state, before.presence) == (health.state, health.presence)
    began_ms = health.since_ms or (before.since_ms if is_same else None) or now_ms
    health = msgspec.structs.replace(health, since_ms=began_ms)
    if health.presence == "waiting":
        since_ms = health.waiting_since_ms or before.waiting_since_ms or now_ms
        tool = health.waiting_for or before.waiting_for
        return msgspec.structs.replace(health, waiting_since_ms=since_ms, waiting_for=tool)
    if health.state == "broken":
        since_ms = health.broken_since_ms or before.broken_since_ms or now_ms
        return msgspec.structs.replace(health, broken_since_ms=since_ms)
    return health


class PresencePublisher:
    def __init__(self, runtime: Runtime) -> None:
        self.changed = Notifier()
        self.written = Notifier()  # the file has the change too
        self._runtime, self._sharing = runtime, runtime.part(StateSharing)
        self._me = runtime.store.key.public
        self._reports = read_health_reports(runtime.home)
        self.before_restart = self.own()
        self.publish({})
        self._sharing.listen(_KIND, self._on_signal)
        runtime.jobs.start("reporting on seats", self._write_file, on=self.changed, gather_s=0.02)

    def own(self) -> dict[int, SeatHealth]:
        """This node's agents, by the generations of their bindings."""
        reports = (words[self._me] for words in self._reports.values() if self._me in words)
        return {each.generation: each for report in reports for each in report.seats.values()}

    def publish(self, teams: dict[bytes, dict[str, SeatHealth]]) -> None:
        earlier = self.before_restart | self.own()
        spoken_in = {team for team, words in self._reports.items() if self._me in words}
        for team in spoken_in | teams.keys():
            words = self._reports.setdefault(team, {})
            seats = {name: _dated(each, earlier) for name, each in teams.get(team, {}).items()}
            if self._me not in words or words[self._me].seats != seats:
                words[self._me] = HealthReport(time.time(), seats)
                self.changed.notify()
            told = {name: _for_wire(health) for name, health in seats.items()}
            self._sharing.publish(team, _KIND, msgspec.msgpack.encode(told, order="deterministic"))

    def _on_signal(self, signal: Signal) -> None:
        with suppress(msgspec.ValidationError):  # a later release's states
            seats = msgspec.msgpack.decode(signal.payload, type=dict[str, SeatHealth])
            words = self._reports.setdefault(signal.team, {})
            known = words[signal.origin].seats.values() if signal.origin in words else ()
            earlier = {each.generation: each for each in known}
            seats = {name: _dated(_from_wire(each), earlier) for name, each in seats.items()}
            words[signal.origin] = HealthReport(time.time(), seats)
            self.changed.notify()

    async def _write_file(self) -> float | None:
        packed, path = msgspec.msgpack.encode(self._reports), self._runtime.home.seat_report
        is_written = not self._reports or await asyncio.to_thread(write_cache, path, packed)
        self.written.notify()
        return None if is_written else _RETRY_S

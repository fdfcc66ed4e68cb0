"""This module lets nodes that have the same URL agree on who announces, without sending the URL.

Each signs what it has announced with a key made from the URL, so only another holder can check it,
and no other member can silence them.
"""

import asyncio
import hashlib
import hmac
import time
from collections.abc import Callable
from contextlib import suppress

import msgspec

from relayd.daemon.audience import Routes, current_routes, send_to
from relayd_sync.links.engine import Engine
from relayd_sync.replication.signals import Signal

_KIND = "notify.announced"
_REPEAT_S = 60.0  # signals may be lost


class AnnouncerReport(msgspec.Struct, frozen=True):
    has_origin: bool
    announced: list[str]  # of the items that still wait


def _derive_key(url: str, team: bytes) -> bytes:
    """It is slow on purpose, since a member could try to guess a URL from a signature."""
    return hashlib.scrypt(url.encode(), salt=b"relayd.notify" + team, n=2**14, r=8, p=1)


class OtherAnnouncers:
    def __init__(self, engine: Engine, me: bytes, heard: Callable[[str, list[str]], None]) -> None:
        self.routes_changed_at = time.monotonic()
        self._engine, self._me, self._heard = engine, me, heard
        self._keys: dict[tuple[str, bytes], bytes] = {}  # by URL and team
        self._has_origin: dict[tuple[str, bytes], bool] = {}  # by URL and node
        self._sent: dict[tuple[str, bytes], tuple[AnnouncerReport, float]] = {}
        self._owed: dict[tuple[str, bytes], set[bytes]] = {}  # the nodes that may have missed it
        self._routes: Routes = {}
        engine.signals.handlers[_KIND] = self._on_signal

    def routes_have_changed(self) -> bool:
        return current_routes(self._engine) != self._routes

    def ahead(self, url: str, has_origin: bool) -> int:
        """Count the reachable nodes whose turn comes first. One that can give a link leads."""
        return sum(
            (not self._has_origin[url, node], node) < (not has_origin, self._me)
            for node in self._reachable()
            if (url, node) in self._has_origin
        )

    async def share(self, reports: dict[str, AnnouncerReport]) -> None:
        """Tell each team what it has not yet heard of each URL."""
        now, earlier = time.monotonic(), self._routes
        if self.routes_have_changed():
            self._routes, self.routes_changed_at = current_routes(self._engine), now
            near = self._reachable()
            self._has_origin = {at: has for at, has in self._has_origin.items() if at[1] in near}
        for team, routes in self._routes.items():
            newcomers = {node for node, _ in routes - earlier.get(team, set())}
            for url, report in reports.items() if routes else ():
                if (url, team) not in self._keys:
                    self._keys[url, team] = await asyncio.to_thread(_derive_key, url, team)
                packed = msgspec.msgpack.encode(report)
                payload = hmac.digest(self._keys[url, team], self._me + packed, "sha256") + packed
                sent, at = self._sent.get((url, team), (None, 0.0))
                # The more nodes have the URL, the less often each repeats itself.
                holders = sum((url, node) in self._has_origin for node, _ in routes)
                owed = newcomers | self._owed.pop((url, team), set())
                if report != sent or now - at > _REPEAT_S * max(1, holders):
                    self._sent[url, team] = report, now
                    self._engine.signals.send(team, _KIND, payload)
                else:
                    send_to(self._engine, team, _KIND, payload, owed)

    def _reachable(self) -> set[bytes]:
        return {node for routes in self._routes.values() for node, _ in routes}

    def _on_signal(self, signal: Signal) -> None:
        proof, packed = signal.payload[:32], signal.payload[32:]
        for (url, team), key in self._keys.items():
            if team == signal.team and hmac.compare_digest(
                proof, hmac.digest(key, signal.origin + packed, "sha256")
            ):
                with suppress(msgspec.DecodeError):
                    report = msgspec.msgpack.decode(packed, type=AnnouncerReport)
                    if (url, signal.origin) not in self._has_origin:
                        self._owed.setdefault((url, team), set()).add(signal.origin)
                    self._has_origin[url, signal.origin] = report.has_origin
                    self._heard(url, report.announced)

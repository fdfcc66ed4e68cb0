"""This module decides in the daemon what is announced, where and when."""

import asyncio
import logging
import time
from collections.abc import Callable
from functools import partial
from typing import NamedTuple

from relayd.announce.history import AnnouncementHistory, key_of
from relayd.announce.message import compose
from relayd.announce.peers import AnnouncerReport, OtherAnnouncers
from relayd.attention.model import AttentionItem
from relayd.common import notify
from relayd.common.notify import Destination, NotifySettings
from relayd.common.problem import Problem
from relayd.daemon.runtime import Runtime
from relayd.status.attention_feed import AttentionFeed
from relayd_auth.errors import BadInput, RelaydError
from relayd_sync.storage.async_store import Notifier

logger = logging.getLogger("relayd")

_GRACE_S = {"prompt": 3.0, "problem": 10.0}  # These are often settled at once.
_QUIET_S = 2.0  # a burst has ended when nothing has come for this long
_MAX_GATHER_S = 10.0
_SETTLE_S = 4.0  # after a link comes up, for the other nodes to say what they have announced
_TURN_S = 15.0  # for each node whose turn comes first
_FIRST_RETRY_S, _MAX_RETRY_S = 2.0, 300.0
_RECHECK_S = 5.0  # for an edit of the settings
_WARM_UP_S = 120.0  # until then, an item may be missing only because the daemon has just started


class _Failure(NamedTuple):
    problem: Problem
    wait_s: float
    retry_at: float


class Announcer:
    """Each destination hears of each item once. One that fails holds up no other."""

    def __init__(self, runtime: Runtime, origin: Callable[[], str]) -> None:
        self._runtime, self._origin = runtime, origin
        self._feed, self._due = runtime.part(AttentionFeed), Notifier()
        self._history, self._name = AnnouncementHistory(), ""
        self._others = OtherAnnouncers(runtime.engine, runtime.store.key.public, self._on_heard)
        self._chosen = NotifySettings(command=())
        self._started_at = time.monotonic()
        self._ready_at: dict[str, float] = {}  # when each item's grace ends
        self._listed: dict[str, AttentionItem] = {}
        self._sending: set[str] = set()
        self._failures: dict[str, _Failure] = {}
        self._feed.changed.listeners.add(self._due.notify)
        runtime.engine.stepped.listeners.add(self._on_step)
        runtime.jobs.start("announcing", self._step, on=self._due, gather_s=0.1)

    def _on_step(self) -> None:
        if self._chosen.urls and self._others.routes_have_changed():
            self._due.notify()

    def _on_heard(self, url: str, keys: list[str]) -> None:
        self._history.add(url, keys)
        self._due.notify()

    async def _step(self) -> float:
        if not self._feed.is_ready:
            return _RECHECK_S
        if not self._name:
            await self._runtime.store.read(self._history.load)
            self._name = await self._runtime.store.read(lambda node: node.name)
        places, problems = await asyncio.to_thread(self._read_settings)
        listed = self._list() if places else {}
        waits, reports, has_origin = [_RECHECK_S], {}, bool(self._origin())
        for url in filter(None, (place.url for place in places)):
            told = sorted(listed.keys() & self._history.told(url).keys())
            reports[url] = AnnouncerReport(has_origin, told)
        await self._others.share(reports)
        waits += (self._attend(place, listed) for place in places)
        problems += (
            self._failures[each.url].problem for each in places if each.url in self._failures
        )
        await asyncio.to_thread(notify.report_problems, self._runtime.home, problems)
        await self._save()
        return min(waits)

    def _read_settings(self) -> tuple[list[Destination], list[Problem]]:
        """While the file is broken, the last good settings hold."""
        broken = []
        try:
            if (chosen := notify.settings(self._runtime.home)) != self._chosen:
                self._chosen, self._failures = chosen, {}
        except BadInput as error:
            broken = notify.section_problems(error)
        places, problems = notify.destinations(self._chosen)
        return places, broken + problems

    def _list(self) -> dict[str, AttentionItem]:
        listed, now = {key_of(item): item for item in self._feed.items}, time.monotonic()
        self._history.add_uncovered(self._listed, listed)
        self._listed = listed
        self._history.renew(listed, forget=now - self._started_at > _WARM_UP_S)
        self._ready_at = {
            key: self._ready_at.get(key, now + _GRACE_S.get(item.kind, 0.0))
            for key, item in listed.items()
            if not (item.stale and item.kind == "prompt")  # Nobody could answer it now.
        }
        return listed

    def _attend(self, place: Destination, listed: dict[str, AttentionItem]) -> float:
        """Start an announcement if one is due, and return how soon to look again."""
        url, now = place.url, time.monotonic()
        failure = self._failures.get(url)
        if failure:  # Once it works again, its own failure is no news.
            own = (key for key, item in listed.items() if failure.problem.what in item.text)
            self._history.add(url, own)
        ready = {
            key: at for key, at in self._ready_at.items() if key not in self._history.told(url)
        }
        if not ready:
            self._failures.pop(url, None)  # What it could not announce has been settled.
        if url in self._sending or not ready:
            return _RECHECK_S
        due_at = max(ready.values()) + _QUIET_S
        if url:
            due_at = max(due_at, self._others.routes_changed_at + _SETTLE_S)
        due_at = min(due_at, min(ready.values()) + _MAX_GATHER_S)
        due_at += _TURN_S * self._others.ahead(url, bool(self._origin()))
        due_at = max(due_at, failure.retry_at if failure else 0.0)
        if now < due_at:
            return due_at - now
        self._sending.add(url)
        batch = {key: listed[key] for key, at in ready.items() if at <= now}
        self._runtime.tasks.start(self._send(place, batch))
        return _RECHECK_S

    async def _send(self, place: Destination, batch: dict[str, AttentionItem]) -> None:
        url = place.url
        items, here = list(batch.values()), None if url else self._name
        title, text = compose(items, self._origin(), details=self._chosen.details, here=here)
        try:
            await asyncio.to_thread(place.send, title, text)
        except RelaydError as error:
            earlier = self._failures.get(url)
            if not earlier:
                logger.warning("cannot announce: %s", error.cause)
            if place.name == notify.DESKTOP:  # Nobody chose it, and a server has none.
                self._history.add(url, batch)
            else:
                wait_s = min(2 * earlier.wait_s, _MAX_RETRY_S) if earlier else _FIRST_RETRY_S
                problem = Problem(f"{error.cause} It is being retried.", error.next_step)
                self._failures[url] = _Failure(problem, wait_s, time.monotonic() + wait_s)
        else:
            self._history.add(url, batch)
            self._failures.pop(url, None)
        finally:
            self._sending.discard(url)
            self._due.notify()
        await self._save()

    async def _save(self) -> None:
        if not self._history.is_saved:
            snapshot = self._history.snapshot()
            await self._runtime.store.write(partial(self._history.save, snapshot))
            self._history.is_saved = snapshot == self._history.snapshot()

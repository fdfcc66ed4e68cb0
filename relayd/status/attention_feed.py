"""This module keeps the attention list current in the daemon, for the pages and announcements."""

import asyncio
import time

import msgspec

from relayd.attention.model import AttentionItem
from relayd.attention.requests import request_items
from relayd.control.client import ControlService
from relayd.daemon.record import running_daemon
from relayd.daemon.runtime import Runtime
from relayd.status.attention import list_attention, without_details
from relayd.status.node_problems import RECHECK_S, STARTING_S
from relayd.status.publisher import StatusPublisher
from relayd.wake.waker import Waker
from relayd_sync.storage.async_store import Notifier
from relayd_sync.util.cache_files import write_cache

_DIALOG_CLOSES_S = 3.0
_GATHER_S = 0.05
_STORE_GATHER_S = 0.5  # so that a flood of mail costs two listings a second


class AttentionFeed:
    def __init__(self, runtime: Runtime) -> None:
        self.items: list[AttentionItem] = []
        self.changed = Notifier()
        self.is_ready = False
        self._approvals = runtime.part(ControlService).approvals
        self._answerable_at: dict[tuple[str | None, str, str | None], float] = {}
        self._runtime, self._due = runtime, Notifier()
        self._held: set[str] = set()
        self._written: list[AttentionItem] | None = None
        presence, self._reports = runtime.part(Waker).presence, runtime.part(StatusPublisher)
        for source in (presence.written, self._reports.changed, self._approvals.changed):
            source.listeners.add(self._due.notify)
        jobs, stored = runtime.jobs, runtime.store.changed
        jobs.start("listing what waits", self._refresh, on=self._due, gather_s=_GATHER_S)
        jobs.start("following the log", self._on_store, on=stored, gather_s=_STORE_GATHER_S)

    async def current(self, team: str | None = None) -> list[AttentionItem]:
        """List it afresh, for a caller who may just have settled something."""
        requests = request_items(self._approvals)
        return await self._runtime.store.read(lambda node: list_attention(node, team, requests))

    async def _on_store(self) -> None:
        self._due.notify()

    async def _refresh(self) -> float:
        if not running_daemon(self._runtime.home):  # It is still starting.
            return STARTING_S
        if (public := without_details(request_items(self._approvals))) != self._written:
            path, packed = self._runtime.home.request_report, msgspec.msgpack.encode(public)
            self._written = public if await asyncio.to_thread(write_cache, path, packed) else None
        requests, problems = request_items(self._approvals), self._reports.problems
        listed = await self._runtime.store.read(
            lambda node: list_attention(node, None, requests, problems)
        )
        items = self._without_answered(listed, public)
        if items != self.items or not self.is_ready:
            self.items, self.is_ready = items, True
            self.changed.notify()
        return _DIALOG_CLOSES_S / 3 if len(items) < len(listed) else RECHECK_S

    def _without_answered(
        self, items: list[AttentionItem], requests: list[AttentionItem]
    ) -> list[AttentionItem]:
        """An agent still shows as waiting just after its answer, and that is no new prompt."""
        now, held = time.monotonic(), {each.id for each in requests}
        was_held = (each for each in self.items if each.id in self._held)
        prompts = (each for each in (*requests, *was_held) if each.kind == "prompt")
        self._answerable_at = {
            seat: at for seat, at in self._answerable_at.items() if now - at < _DIALOG_CLOSES_S
        } | {(each.team, each.node, each.seat): now for each in prompts}
        self._held = held
        return [
            item
            for item in items
            if item.kind != "prompt"
            or item.id in held
            or (item.team, item.node, item.seat) not in self._answerable_at
        ]

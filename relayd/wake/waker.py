"""The waker keeps one monitor for each binding. `states` explains what a monitor decides."""

import asyncio
import logging
import math
import os
import time

import msgspec

from relayd.common.text import one_line
from relayd.daemon.runtime import Runtime
from relayd.harness_api.registry import catch_plugin_errors
from relayd.seats import bindings
from relayd.seats.bindings import Binding
from relayd.seats.health import MAX_TEXT, Presence, SeatHealth
from relayd.seats.occupancy import end_stale_bindings
from relayd.seats.recognition import WORKER
from relayd.store.node import Node
from relayd.wake import alerts, budget, notices, stalls, usage_limits
from relayd.wake.adapter import adapter_of
from relayd.wake.cleanup import clean_up
from relayd.wake.presence import PresencePublisher
from relayd.wake.route import WakeRoute
from relayd.wake.select_route import RouteSelection, deliver_through, routes_for, select_route
from relayd.wake.settings import settings
from relayd.wake.states import HELD_S, SOON_S, Observation, state_of
from relayd_sync.storage.async_store import Notifier

logger = logging.getLogger("relayd")

_HOOK_PRESENCE_TTL_S = 600.0  # no hook fires when a person interrupts a turn
_HOOK_LEADS_S = 1.5
_ROUTE_BACKOFF_S = 180.0
_REST_BEFORE_REMINDER_MS = 5000  # a person who interrupts a turn is about to type
_GRACE_S = 8.0  # an agent's screen is blank or strange while it starts
_LINKS_FIRST_S = 0.002  # what was committed crosses the links first
_POLLS_PER_S = 8  # at agents with no mail, however many there are


class MailboxState(msgspec.Struct, frozen=True):
    """A change in any of these makes the agent's monitor poll at once."""

    paused: bool = False
    has_alerts: bool = False
    is_limited: bool = False
    is_open: bool = True
    unnoticed: int | None = None
    has_unread: bool | None = None


class Waker:
    """This starts and ends the monitors as bindings come and go, and publishes their health."""

    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.presence = PresencePublisher(runtime)
        self.monitors: dict[int, AgentMonitor] = {}
        self._is_swept = False
        changed = runtime.store.changed
        runtime.jobs.start("finding agents", self._refresh, on=changed, gather_s=_LINKS_FIRST_S)

    def monitor(self, binding: Binding) -> "AgentMonitor":
        if binding.generation not in self.monitors:
            self.monitors[binding.generation] = AgentMonitor(self, binding)
        return self.monitors[binding.generation]

    def publish(self) -> None:
        seats: dict[bytes, dict[str, SeatHealth]] = {}
        for monitor in self.monitors.values():
            if monitor.health:
                seats.setdefault(monitor.binding.team, {})[monitor.binding.seat] = monitor.health
        self.presence.publish(seats)

    async def _refresh(self) -> None:
        # A hook may add a monitor during this read, for a binding that it has not seen.
        store, monitored = self.runtime.store, set(self.monitors)
        mailboxes = await store.read(_mailbox_states)
        ended = monitored - {binding.generation for binding in mailboxes}
        self._assign(mailboxes, ended)
        if ended or not self._is_swept:
            self._is_swept = True
            await store.write(clean_up)

    def _assign(self, mailboxes: dict[Binding, MailboxState], ended: set[int]) -> None:
        for generation in ended:
            self.monitors.pop(generation).task.cancel()
            self.publish()
        for binding, mailbox in mailboxes.items():
            monitor = self.monitor(binding)
            if (binding, mailbox) != (monitor.binding, monitor.mailbox):
                monitor.binding, monitor.mailbox = binding, mailbox
                monitor.poll_requested.notify()


def _mailbox_states(node: Node) -> dict[Binding, MailboxState]:
    query = (
        "SELECT is_open, unnoticed, has_unread FROM mailboxes, (SELECT sum(unnoticed) AS unnoticed,"
        " sum(unread) > 0 AS has_unread FROM mail_counts WHERE team = ?1 AND seat = ?2)"
        " WHERE team = ?1 AND name = ?2 AND node = ?3"
    )
    return {
        binding: MailboxState(
            budget.is_paused(node, binding.team, binding.seat, worker=binding.harness == WORKER),
            alerts.is_pending(node, binding, waking=True),
            bool(usage_limits.current(node, binding.generation)),
            *node.db.row(query, binding.team, binding.seat, node.me) or (False, None),
        )
        for binding in bindings.active(node)
    }


class AgentMonitor:
    """This polls one agent, and does what the table in `states` says."""

    def __init__(self, waker: Waker, binding: Binding) -> None:
        self.binding = binding
        self.mailbox = MailboxState()
        self.health: SeatHealth | None = None
        self.waiting_for: str | None = None  # the tool that its last hook asked about
        self.poll_requested = Notifier()
        self._waker, self._store, self._home = waker, waker.runtime.store, waker.runtime.home
        self._hook_presence: tuple[Presence | None, float] = (None, 0.0)
        self._is_unwakeable = False  # Only its hooks reach it, and only they say how it is.
        if binding.hooks and (before := waker.presence.before_restart.get(binding.generation)):
            self._is_unwakeable = before.route == "hooks"
            self._hook_presence = ("idle" if before.limit else before.presence, -math.inf)
        self._failed: dict[str, tuple[str, float]] = {}
        self._busy_at_ms = 0.0
        self._unread_since_ms: int | None = None  # since when it has been at rest with mail unread
        self._transcript_seen: tuple[str, int] | None = None  # its path and size
        self._sent_mark: str | None = None  # the mark of the last notice that this daemon sent
        self._settled_at = self._requested_at = time.monotonic()
        self._requests_seen = 0
        name = f"waking {binding.seat} (binding {binding.generation})"
        self.task = waker.runtime.jobs.start(name, self._step, on=self.poll_requested)

    def on_hook(self, presence: Presence, tool: str | None = None) -> None:
        self.waiting_for = one_line(tool)[:MAX_TEXT] if tool and presence == "waiting" else None
        self._hook_presence = (presence, time.monotonic())
        if self.health is None or self.health.presence != presence or self.waiting_for:
            self.poll_requested.notify()

    async def select_route(self) -> RouteSelection | None:
        now, (said, at) = time.monotonic(), self._hook_presence
        failed = {name: why for name, (why, until) in self._failed.items() if now < until}
        # A prompt that may be over must not hold mail back for ever, if there is a way to wake.
        lasts = said == "idle" or (said == "waiting" and self._is_unwakeable)
        believed = said if lasts or now - at < _HOOK_PRESENCE_TTL_S else None
        return await asyncio.to_thread(select_route, self._home, self.binding, believed, failed)

    async def _step(self) -> float:
        if self.poll_requested.count != self._requests_seen:
            self._requests_seen, self._requested_at = self.poll_requested.count, time.monotonic()
        pause = await self.poll()
        rest = max(2.0, len(self._waker.monitors) / _POLLS_PER_S)
        if self._expects_a_change():
            return min(SOON_S / 2, rest if pause is None else pause)
        if pause == HELD_S:  # a turn or a draft can last for hours
            return min(rest, pause + (time.monotonic() - self._requested_at) / 60)
        return rest if pause is None else pause

    def _expects_a_change(self) -> bool:
        """A hook runs a moment before the agent's own record, or its screen, says the same."""
        said, at = self._hook_presence
        differs = self.health is not None and self.health.presence not in (said, "limited")
        return differs and time.monotonic() - at < _HOOK_LEADS_S

    async def poll(self) -> float | None:
        """Return how soon to look again, if there is a reason to."""
        binding, found = self.binding, await self.select_route()
        observed, sent = await self._observe(binding, found)
        state = state_of(observed)
        match state.action:
            case "end binding":
                await self._store.write(end_stale_bindings)
            case "confirm" if sent:
                await self._confirm(sent)
                self._failed.pop(sent.route, None)
            case "lapse" if sent:
                await self._lapse(sent)
            case "deliver" if found and found.route:
                if await self._deliver(found.route, brief=found.brief) == "held":
                    return HELD_S
        return state.next_poll_s

    async def _observe(
        self, binding: Binding, found: RouteSelection | None
    ) -> tuple[Observation, notices.Notice | None]:
        """Publish the agent's health, and return what was seen with the unconfirmed notice."""
        if found is None or not self.mailbox.is_open:
            return Observation(gone=True), None
        if found.health.presence in (None, "idle"):
            await self._read_limit(binding)
        else:
            self._busy_at_ms = time.time() * 1000
        has_rested = abs(time.time() * 1000 - self._busy_at_ms) >= _REST_BEFORE_REMINDER_MS
        has_any = self.mailbox.has_unread or self.mailbox.has_alerts or self.mailbox.is_limited
        sent, backlog = await self._store.read(
            lambda node: (
                notices.unconfirmed(node, binding.generation),
                notices.backlog(node, binding, may_remind=has_rested)
                if has_any
                else stalls.UnreadState(limit=usage_limits.current(node, binding.generation)),
            )
        )
        self._report(found, backlog)
        observed = Observation(
            due=backlog.due, reachable=found.route is not None, ready=found.ready
        )
        if sent:
            taken, now_ms = await self._was_taken(sent), time.time() * 1000
            observed = observed._replace(
                taken=taken,
                in_flight=not sent.lapsed,
                sent_ms_ago=now_ms - sent.sent_ms,
                idle_ms=now_ms - max(sent.sent_ms, self._busy_at_ms),
            )
        return observed, sent

    async def _read_limit(self, binding: Binding) -> None:
        """Some harnesses run no hook when a turn fails, so their transcript is asked."""

        def read() -> str | None:
            if binding.transcript and os.path.exists(binding.transcript):
                seen = (binding.transcript, os.path.getsize(binding.transcript))
                if seen != self._transcript_seen:
                    self._transcript_seen = seen
                    with catch_plugin_errors(binding.harness or ""):
                        return adapter_of(binding.harness).read_limit(binding)
            return None

        if binding.transcript and (words := await asyncio.to_thread(read)):
            await self._store.write(lambda n: usage_limits.record(n, binding.generation, words))

    def _with_stall(
        self, health: SeatHealth, backlog: stalls.UnreadState, *, reachable: bool
    ) -> SeatHealth:
        now_ms, is_at_rest = int(time.time() * 1000), health.presence in (None, "idle", "limited")
        if not (backlog.waiting and is_at_rest) or health.harness == WORKER:
            self._unread_since_ms = None
            return health
        since_ms = self._unread_since_ms = min(self._unread_since_ms or now_ms, now_ms)
        stall = stalls.find_stall(
            health, backlog, reachable=reachable, since_ms=since_ms, now_ms=now_ms
        )
        return msgspec.structs.replace(health, stall=stall)

    def _report(self, found: RouteSelection, backlog: stalls.UnreadState) -> None:
        health = found.health
        self._is_unwakeable = health.route == "hooks"
        if not found.may_pass:
            self._settled_at = time.monotonic()
        elif time.monotonic() - self._settled_at < _GRACE_S:
            health = msgspec.structs.replace(health, state="here", fix=None)
        if self.mailbox.paused and health.state == "here":
            health = msgspec.structs.replace(health, reason="waking is paused: its budget is spent")
        if health.presence == "waiting":
            health = msgspec.structs.replace(health, waiting_for=self.waiting_for)
        health = stalls.with_limit(health, backlog.limit)
        health = self._with_stall(health, backlog, reachable=found.route is not None)
        if health != self.health:
            self.health = health
            self._waker.publish()

    async def _deliver(self, route: WakeRoute, *, brief: bool) -> str:
        """Return the outcome, as `DeliveryResult` names it."""
        binding, typed = self.binding, route.kind == "pane"
        notice = await self._store.write(
            lambda node: notices.prepare(node, binding, route.name, typed=typed, brief=brief)
        )
        if notice is None:
            return "held"
        self._sent_mark = notice.mark
        result = await asyncio.to_thread(deliver_through, route, self._home, binding, notice.line)
        if result.outcome == "taken":
            await self._confirm(notice)
        elif result.outcome != "sent":
            await self._store.write(lambda node: notices.withdraw(node, notice))
        if result.outcome == "failed":
            self._back_off(route.name, result.reason)
        return result.outcome

    async def _was_taken(self, sent: notices.Notice) -> bool:
        """Or its mail was read, which is all that it was for."""
        may_resume = settings(self._home).pane
        for route in routes_for(self.binding):
            if route.name == sent.route:
                if may_resume:
                    await asyncio.to_thread(route.resume, self._home, self.binding, sent.line)
                if await asyncio.to_thread(route.was_taken, self._home, self.binding, sent.mark):
                    return True
        return await self._store.read(lambda node: notices.is_obsolete(node, sent))

    async def _lapse(self, sent: notices.Notice) -> None:
        await self._store.write(lambda node: notices.mark_lapsed(node, sent))
        if sent.mark == self._sent_mark:  # an earlier daemon may have died before it sent its own
            self._back_off(sent.route, f"a notice through {sent.route} was not taken")

    async def _confirm(self, notice: notices.Notice) -> None:
        await self._store.write(lambda node: notices.confirm(node, notice.generation, notice.mark))

    def _back_off(self, route: str, why: str) -> None:
        logger.info("%s: %s", self.binding.seat, why)
        self._failed[route] = (why, time.monotonic() + _ROUTE_BACKOFF_S)

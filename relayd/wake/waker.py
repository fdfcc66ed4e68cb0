"""The daemon's watch over its agents: one task for each binding."""

import asyncio
import logging
import time

import msgspec

from relayd.daemon.repeating import on_each_change
from relayd.daemon.runtime import Runtime
from relayd.node import Node
from relayd.seats import bindings
from relayd.seats.bindings import Binding
from relayd.seats.claiming import collect
from relayd.seats.harnesses import WORKER
from relayd.wake import budget, notices
from relayd.wake.examine import ROUTES, Examined, examine
from relayd.wake.health import Health
from relayd.wake.leftovers import sweep
from relayd.wake.route import Presence
from relayd.wake.sharing import Sharing
from relayd_sync.worker import Pulse

logger = logging.getLogger("relayd")

_HOOK_IS_BELIEVED_S = 600.0  # no hook fires when a person interrupts a turn
_HOOK_LEADS_S = 1.5
_ROUTE_RESTS_S = 180.0
_GRACE_S = 8.0  # an agent's screen is blank or strange while it starts
_SOON_S = 0.1
_HELD_S = 0.5
_LINKS_FIRST_S = 0.002  # what was committed crosses the links first
_LOOKS_PER_S = 8  # at agents with no mail, however many there are


class Mailbox(msgspec.Struct, frozen=True):
    paused: bool = False
    is_open: bool = True
    unnoticed: int | None = None


class Waker:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime = runtime
        self.sharing = Sharing(runtime)
        self.minders: dict[int, Minder] = {}
        self._is_swept = False
        changed, failure = runtime.store.changed, "the bindings could not be read"
        runtime.tasks.start(
            on_each_change(changed, self._look, failure, gather_s=_LINKS_FIRST_S, retry_s=10)
        )

    def minder(self, binding: Binding) -> "Minder":
        if binding.generation not in self.minders:
            self.minders[binding.generation] = Minder(self, binding)
        return self.minders[binding.generation]

    def publish(self) -> None:
        seats: dict[bytes, dict[str, Health]] = {}
        for minder in self.minders.values():
            if minder.health:
                seats.setdefault(minder.binding.team, {})[minder.binding.seat] = minder.health
        self.sharing.say(seats)

    async def _look(self) -> None:
        # A hook may add a minder during the survey, for a binding that it has not seen.
        store, minded = self.runtime.store, set(self.minders)
        surveyed = await store.read(_survey)
        ended = minded - {binding.generation for binding in surveyed}
        self._assign(surveyed, ended)
        if ended or not self._is_swept:
            self._is_swept = True
            await store.write(sweep)

    def _assign(self, surveyed: dict[Binding, Mailbox], ended: set[int]) -> None:
        for generation in ended:
            self.minders.pop(generation).task.cancel()
            self.publish()
        for binding, mailbox in surveyed.items():
            minder = self.minder(binding)
            if (binding, mailbox) != (minder.binding, minder.mailbox):
                minder.binding, minder.mailbox = binding, mailbox
                minder.stirred.beat()


def _survey(node: Node) -> dict[Binding, Mailbox]:
    query = (
        "SELECT is_open, (SELECT sum(unnoticed) FROM mail_counts WHERE team = ?1 AND seat = ?2)"
        " FROM mailboxes WHERE team = ?1 AND name = ?2 AND node = ?3"
    )
    return {
        binding: Mailbox(
            budget.is_paused(node, binding.team, binding.seat, worker=binding.harness == WORKER),
            *node.db.row(query, binding.team, binding.seat, node.me) or (False, None),
        )
        for binding in bindings.in_force(node)
    }


class Minder:
    def __init__(self, waker: Waker, binding: Binding) -> None:
        self.binding = binding
        self.mailbox = Mailbox()
        self.health: Health | None = None
        self.stirred = Pulse()
        self._waker, self._store, self._home = waker, waker.runtime.store, waker.runtime.home
        self._said: tuple[Presence | None, float] = (None, 0.0)
        self._failed: dict[str, tuple[str, float]] = {}
        self._busy_at_ms = 0.0
        self._handed: str | None = None  # the mark of the last notice that this daemon sent
        self._settled_at = self._stirred_at = time.monotonic()
        self.task = waker.runtime.tasks.start(self._run())

    def hear(self, presence: Presence) -> None:
        self._said = (presence, time.monotonic())
        if self.health is None or self.health.presence != presence:
            self.stirred.beat()

    async def examine(self) -> Examined | None:
        now, (said, at) = time.monotonic(), self._said
        failed = {name: why for name, (why, until) in self._failed.items() if now < until}
        believed = said if said == "idle" or now - at < _HOOK_IS_BELIEVED_S else None
        return await asyncio.to_thread(examine, self._home, self.binding, believed, failed)

    async def _run(self) -> None:
        while True:
            seen = self.stirred.count
            try:
                pause = await self._tend()
            except Exception:
                logger.exception("minding %s failed", self.binding.seat)
                pause = 30.0
            rest = max(2.0, len(self._waker.minders) / _LOOKS_PER_S)
            if self._expects_a_change():
                pause = min(_SOON_S / 2, rest if pause is None else pause)
            elif pause == _HELD_S:  # a turn or a draft can last for hours
                pause = min(rest, pause + (time.monotonic() - self._stirred_at) / 60)
            await self.stirred.after(seen, rest if pause is None else pause)
            if self.stirred.count != seen:
                self._stirred_at = time.monotonic()

    def _expects_a_change(self) -> bool:
        """A hook runs a moment before the agent's own record, or its screen, says the same."""
        said, at = self._said
        differs = self.health is not None and self.health.presence != said
        return differs and time.monotonic() - at < _HOOK_LEADS_S

    async def _tend(self) -> float | None:
        """Return how soon to look again, if there is a reason to."""
        binding, found = self.binding, await self.examine()
        if found is None or not self.mailbox.is_open:
            await self._store.write(collect)
            return None
        sent, mail = await self._store.read(
            lambda node: (
                notices.unconfirmed(node, binding.generation),
                bool(self.mailbox.unnoticed and notices.due(node, binding)),
            )
        )
        self._report(found)
        if found.health.presence not in (None, "idle"):
            self._busy_at_ms = time.time() * 1000
        if sent and await self._was_taken(sent):
            await self._confirm(sent)
            self._failed.pop(sent.route, None)
            return 0.0
        if sent and not sent.lapsed:
            return await self._await_evidence(sent)
        if not mail or found.route is None:
            return None
        return await self._deliver(found) if found.ready else _HELD_S

    def _report(self, found: Examined) -> None:
        health = found.health
        if not found.may_pass:
            self._settled_at = time.monotonic()
        elif time.monotonic() - self._settled_at < _GRACE_S:
            health = msgspec.structs.replace(health, state="here", fix=None)
        if self.mailbox.paused and health.state == "here":
            health = msgspec.structs.replace(health, reason="waking is paused: its budget is spent")
        if health != self.health:
            self.health = health
            self._waker.publish()

    async def _deliver(self, found: Examined) -> float | None:
        binding, route = self.binding, found.route
        assert route
        notice = await self._store.write(
            lambda node: notices.prepare(node, binding, route.name, typed=route.kind == "pane")
        )
        if notice is None:
            return _HELD_S
        self._handed = notice.mark
        handed = await asyncio.to_thread(route.deliver, self._home, binding, notice.line)
        if handed.outcome == "taken":
            await self._confirm(notice)
        elif handed.outcome != "sent":
            await self._store.write(lambda node: notices.withdraw(node, notice))
        if handed.outcome == "failed":
            self._rest(route.name, handed.reason)
        return _HELD_S if handed.outcome == "held" else _SOON_S / 5

    async def _was_taken(self, sent: notices.Notice) -> bool:
        """Or its mail was read, which is all that it was for."""
        took = next((each.took for each in ROUTES if each.name == sent.route), lambda *_: False)
        if await asyncio.to_thread(took, self._home, self.binding, sent.mark):
            return True
        return await self._store.read(lambda node: notices.is_moot(node, sent))

    async def _await_evidence(self, sent: notices.Notice) -> float:
        """Return how soon to look again."""
        now_ms = time.time() * 1000
        if abs(now_ms - max(sent.sent_ms, self._busy_at_ms)) < notices.PATIENCE_MS:
            return _SOON_S if now_ms - sent.sent_ms < 3000 else _HELD_S
        await self._store.write(lambda node: notices.lapse(node, sent))
        if sent.mark == self._handed:  # an earlier daemon may have died before it sent its own
            self._rest(sent.route, f"a notice through {sent.route} was not taken")
        return 0.0

    async def _confirm(self, notice: notices.Notice) -> None:
        await self._store.write(lambda node: notices.confirm(node, notice.generation, notice.mark))

    def _rest(self, route: str, why: str) -> None:
        logger.info("%s: %s", self.binding.seat, why)
        self._failed[route] = (why, time.monotonic() + _ROUTE_RESTS_S)

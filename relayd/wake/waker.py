"""The daemon's watch over its agents: one task for each binding."""

import asyncio
import logging
import time

import msgspec

from relayd.daemon.runtime import Runtime
from relayd.node import Node
from relayd.seats import bindings
from relayd.seats.bindings import Binding
from relayd.seats.claiming import collect
from relayd.wake import budget, notices
from relayd.wake.examine import ROUTES, Examined, examine
from relayd.wake.health import Health
from relayd.wake.route import Presence
from relayd.wake.sharing import Sharing
from relayd_sync.worker import Pulse

logger = logging.getLogger("relayd")

_HOOK_IS_BELIEVED_S = 600.0  # no hook fires when a person interrupts a turn
_ROUTE_RESTS_S = 180.0
_SOON_S = 0.1
_HELD_S = 0.5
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
        runtime.tasks.start(self._run())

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

    async def _run(self) -> None:
        store = self.runtime.store
        while True:
            seen = store.changed.count
            try:
                self._assign(await store.read(_survey))
            except Exception:
                logger.exception("the bindings could not be read")
                await asyncio.sleep(10)
            await store.changed.after(seen)
            await asyncio.sleep(0.002)  # what was committed crosses the links first

    def _assign(self, surveyed: dict[Binding, Mailbox]) -> None:
        for generation in self.minders.keys() - {binding.generation for binding in surveyed}:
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
            budget.is_paused(node, binding.team, binding.seat),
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
            await self.stirred.after(seen, rest if pause is None else pause)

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
        self._report(found.health)
        if found.health.presence not in (None, "idle"):
            self._busy_at_ms = time.time() * 1000
        if sent:
            return await self._follow_up(sent)
        if not mail or found.route is None:
            return None
        return await self._deliver(found) if found.ready else _HELD_S

    def _report(self, health: Health) -> None:
        if self.mailbox.paused:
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
        handed = await asyncio.to_thread(route.deliver, self._home, binding, notice.line)
        if handed.outcome == "taken":
            await self._confirm(notice)
        elif handed.outcome != "sent":
            await self._store.write(lambda node: notices.withdraw(node, notice))
        if handed.outcome == "failed":
            self._rest(route.name, handed.reason)
        return _HELD_S if handed.outcome == "held" else _SOON_S / 5

    async def _follow_up(self, sent: notices.Notice) -> float:
        """Look for evidence of a notice, and return how soon to look again."""
        took = next((each.took for each in ROUTES if each.name == sent.route), lambda *_: False)
        if await asyncio.to_thread(took, self._home, self.binding, sent.mark):
            await self._confirm(sent)
            return 0.0
        now_ms = time.time() * 1000
        if await self._store.read(lambda node: notices.is_moot(node, sent)):
            await self._confirm(sent)  # it read the mail, which is all that the notice was for
            return 0.0
        if abs(now_ms - max(sent.sent_ms, self._busy_at_ms)) < notices.PATIENCE_MS:
            return _SOON_S if now_ms - sent.sent_ms < 3000 else _HELD_S
        await self._store.write(lambda node: notices.withdraw(node, sent))
        self._rest(sent.route, f"a notice through {sent.route} was not taken")
        return 0.0

    async def _confirm(self, notice: notices.Notice) -> None:
        await self._store.write(lambda node: notices.confirm(node, notice.generation, notice.mark))

    def _rest(self, route: str, why: str) -> None:
        logger.info("%s: %s", self.binding.seat, why)
        self._failed[route] = (why, time.monotonic() + _ROUTE_RESTS_S)

"""The machine that is acted on: it decides, asks a person, writes the record, and then acts."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from relayd.control import audit, judging, peeking, poking, spawning, stopping
from relayd.control.actions import Keys, Peek, Poke, Result, Spawn, Stop
from relayd.control.approvals import Approval, Approvals
from relayd.control.audit import Verdict
from relayd.control.judging import Case
from relayd.control.trail import Trail, describe, describe_unread
from relayd.daemon.runtime import Runtime
from relayd.limiting import Buckets
from relayd.notify import notify
from relayd.seats.caller import Caller, refuse_agents, require_person
from relayd_auth.errors import Refused, RelaydError, TimedOut
from relayd_sync.database import explain

Sender = tuple[bytes, str]


class Desk:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.approvals = runtime, Approvals()
        self._allowed, self._others = Buckets(300, 1), Buckets(30, 20)
        self._complaints = Buckets(1, 60)
        self._poking, self._spawning = poking.Poking(runtime), asyncio.Lock()
        self._ready = runtime.tasks.start(self._close_unfinished())

    async def _close_unfinished(self) -> None:
        for entry in await self.runtime.store.read(audit.left_unfinished):
            await Trail(self.runtime, entry).add()

    async def answer(self, caller: Caller, request: str, *, approved: bool) -> Approval:
        """Only a person approves. A script may deny, but an agent may not."""
        check = require_person if approved else refuse_agents
        await self.runtime.store.read(lambda node: check(node, caller, "answer a request"))
        return self.approvals.answer(request, approved=approved)

    async def turn_away(self, team: bytes, origin: bytes, why: str) -> None:
        """Record a request that could not even be read."""
        if self._others.take((origin, "")):
            entry = await self.runtime.store.read(lambda node: describe_unread(node, team, origin))
            await Trail(self.runtime, entry).not_run("refused", why)

    async def handle(
        self, case: Case, waiting: Callable[[str], None], withdrawn: asyncio.Future[None]
    ) -> Result:
        """`waiting` tells the sender that a person has been asked."""
        deadline, store = time.monotonic() + case.request.timeout, self.runtime.store
        await asyncio.wait([self._ready])
        decision, entry, is_owners = await store.read(
            lambda node: (judging.decide(node, case), describe(node, case), case.is_owners(node))
        )
        trail = Trail(self.runtime, entry)
        # Another node can make up any number of seats, so it counts as one sender.
        sender = (case.origin, case.seat if case.origin == store.key.public else "")
        buckets = self._allowed if decision.effect == "allow" else self._others
        if not (is_owners or buckets.take(sender)):
            await self._too_many(trail, sender)
        if decision.effect == "deny":
            await trail.unwanted("denied", decision.reason)
            raise Refused(decision.reason, decision.next_step)
        try:  # nobody is asked about what cannot be done
            await store.read(lambda node: judging.resolve(node, case))
        except RelaydError as error:
            await trail.not_run("refused", error.cause)
            raise
        if decision.effect == "ask":
            await self._get_approval(trail, sender, deadline, waiting, withdrawn)
        check = partial(judging.judge_again, case=case, approved=decision.effect == "ask")
        verdict: Verdict = "approved" if decision.effect == "ask" else "allowed"
        trail.note(decision=verdict, reason=decision.reason)
        try:
            if verdict == "approved":  # much may have changed while it waited
                await store.read(check)
        except RelaydError as error:
            await trail.finish(error)
            raise
        return await self._run(case, trail, check, deadline)

    async def _too_many(self, trail: Trail, sender: Sender) -> NoReturn:
        cause = "There were too many requests from this sender."
        if self._complaints.take(sender):
            await trail.unwanted("refused", cause)
        raise Refused(cause, "Wait, and ask less often.")

    async def _get_approval(
        self,
        trail: Trail,
        sender: Sender,
        deadline: float,
        waiting: Callable[[str], None],
        withdrawn: asyncio.Future[None],
    ) -> None:
        """Return only if a person approves."""
        entry = trail.entry
        if (answer := self.approvals.hold(entry, sender, deadline - time.monotonic())) is None:
            await self._too_many(trail, sender)
        withdrawn.add_done_callback(lambda _: answer.cancel())
        try:
            await trail.before_acting(decision="asked", outcome="waiting")
            what = f"{entry.sender} asks to {entry.op} {entry.target}"
            notify(self.runtime.home, what, f"Run: relayd approve {entry.request}")
            waiting(entry.request)
            await asyncio.wait([answer], timeout=deadline - time.monotonic())
        finally:
            answer.cancel()
        if answer.cancelled():
            cause = "Nobody approved the request in time, so it expired."
            cause = "The sender withdrew the request." if withdrawn.done() else cause
            await trail.not_run("expired", cause)
            raise TimedOut(cause, "Nothing was done. Ask again, with a longer --timeout.")
        if not answer.result():
            await trail.not_run("denied", cause := "A person denied the request.")
            raise Refused(cause, "Write to them instead.")

    async def _run(self, case: Case, trail: Trail, check: judging.Check, deadline: float) -> Result:
        await trail.before_acting(outcome="started")
        try:
            result = await self._act(case, trail, check, deadline)
        except Exception as error:
            await trail.finish(explain(error) or RelaydError(f"Internal error: {error!r}"))
            raise
        try:
            await trail.finish(result)
        except Exception:  # it has happened, and the sender must hear so
            result.reason += " The outcome could not be added to the audit log."
        return result

    async def _act(self, case: Case, trail: Trail, check: judging.Check, deadline: float) -> Result:
        runtime, action, entry = self.runtime, case.request.action, trail.entry
        if isinstance(action, Spawn):
            async with self._spawning:
                await runtime.store.read(check)
                return await spawning.spawn(runtime, case, action)
        binding = await runtime.store.read(check)
        assert binding
        match action:
            case Peek():
                return await asyncio.to_thread(peeking.peek, runtime.home, binding, action)
            case Poke():
                stamped = poking.stamp(entry.sender, entry.request, action.text)
                return await self._poking.poke(binding, stamped, poking.Guard(check, trail.finish))
            case Keys():
                return await asyncio.to_thread(poking.press, runtime.home, binding, action)
            case Stop():
                return await stopping.stop(runtime, binding, action, deadline - time.monotonic())

"""The machine that is acted on: it decides, asks a person, writes the record, and then acts."""

import asyncio
import os
import time
from collections.abc import Callable

import msgspec

from relayd.control import audit, judging, peeking, poking, spawning, stopping
from relayd.control.actions import Keys, Peek, Poke, Result, Spawn, Stop
from relayd.control.approvals import Approval, Approvals
from relayd.control.audit import Entry, Verdict
from relayd.control.judging import Case
from relayd.control.limiting import Buckets
from relayd.daemon.runtime import Runtime
from relayd.node import Node
from relayd.notify import notify
from relayd.seats.bindings import Binding
from relayd.seats.caller import Caller, refuse_agents, require_person
from relayd.teams.directory import team_by_id
from relayd_auth.errors import Refused, RelaydError, TimedOut
from relayd_sync.database import explain

_REFUSED_TEXT = 200  # of a request that no rule covers, so much is kept


class Desk:
    def __init__(self, runtime: Runtime) -> None:
        self.runtime, self.approvals = runtime, Approvals()
        self._allowed, self._others = Buckets(300, 1), Buckets(30, 20)
        self._complaints = Buckets(1, 60)
        self._spawning = asyncio.Lock()
        self._ready = runtime.tasks.start(self._close_unfinished())

    async def _close_unfinished(self) -> None:
        for entry in await self.runtime.store.read(audit.left_unfinished):
            await self._record(entry)

    async def _record(self, entry: Entry) -> None:
        audit.keep_head(
            self.runtime.home, await self.runtime.store.write(lambda n: audit.record(n, entry))
        )

    async def answer(self, caller: Caller, request: str, *, approved: bool) -> Approval:
        """Only a person approves. A script may deny, but an agent may not."""
        check = require_person if approved else refuse_agents
        await self.runtime.store.read(lambda node: check(node, caller, "answer a request"))
        return self.approvals.answer(request, approved=approved)

    async def turn_away(self, team: bytes, origin: bytes, why: str) -> None:
        """Record a request that could not even be read."""

        def describe(node: Node) -> Entry:
            known = team_by_id(node, team)
            sender = f"?@{known.node_name(origin)}"
            return Entry(
                request=os.urandom(6).hex(),
                op="unknown",
                team=known.name,
                sender=sender,
                key=origin.hex(),
                target="?",
                outcome="not run",
                reason=why,
            )

        if self._others.take((origin, "")):
            await self._record(await self.runtime.store.read(describe))

    async def handle(
        self, case: Case, waiting: Callable[[str], None], withdrawn: asyncio.Future[None]
    ) -> Result:
        """`waiting` tells the sender that a person has been asked."""
        deadline = time.monotonic() + case.request.timeout
        await asyncio.wait([self._ready])
        decision, entry, is_owners = await self.runtime.store.read(
            lambda node: (judging.decide(node, case), _describe(node, case), case.is_owners(node))
        )
        # Another node can make up any number of seats, so it counts as one sender.
        sender = (case.origin, case.seat if case.origin == self.runtime.store.key.public else "")
        buckets = self._allowed if decision.effect == "allow" else self._others
        crowded = decision.effect == "ask" and not self.approvals.has_room_for(sender)
        if not is_owners and (crowded or not buckets.take(sender)):
            error = Refused(
                "There were too many requests from this sender.", "Wait, and ask less often."
            )
            if self._complaints.take(sender):
                await self._record(_ended(entry, "refused", error, shorten=True))
            raise error
        verdict: Verdict = "denied"
        try:
            if decision.effect == "deny":
                raise Refused(decision.reason, decision.next_step)
            verdict = "refused"
            await self.runtime.store.read(lambda node: judging.resolve(node, case))
            if decision.effect == "ask":
                verdict = "expired"
                if not await self._ask(entry, sender, deadline, waiting, withdrawn):
                    verdict = "denied"
                    raise Refused("A person there denied the request.", "Write to them instead.")
            verdict = "approved" if decision.effect == "ask" else "allowed"
        except RelaydError as error:
            await self._record(_ended(entry, verdict, error, shorten=decision.effect == "deny"))
            raise
        entry = msgspec.structs.replace(entry, decision=verdict, reason=decision.reason)
        return await self._run(case, entry, deadline)

    async def _ask(
        self,
        entry: Entry,
        sender: object,
        deadline: float,
        waiting: Callable[[str], None],
        withdrawn: asyncio.Future[None],
    ) -> bool:
        answer = self.approvals.hold(entry, sender, deadline - time.monotonic())
        withdrawn.add_done_callback(lambda _: answer.cancel())
        try:
            await self._record(msgspec.structs.replace(entry, decision="asked", outcome="waiting"))
            what = f"{entry.sender} asks to {entry.op} {entry.target}"
            notify(self.runtime.home, what, f"Run: relayd approve {entry.request}")
            waiting(entry.request)
            await asyncio.wait([answer], timeout=deadline - time.monotonic())
        finally:
            answer.cancel()
        if answer.cancelled():
            cause = (
                "The sender withdrew the request."
                if withdrawn.done()
                else "Nobody approved the request in time, so it expired."
            )
            raise TimedOut(cause, "Nothing was done. Ask again, with a longer --timeout.")
        return answer.result()

    async def _run(self, case: Case, entry: Entry, deadline: float) -> Result:
        def check_again(node: Node) -> Binding | None:
            now = judging.decide(node, case)
            if now.effect == "deny" or (now.effect == "ask" and entry.decision != "approved"):
                raise Refused(f"The request is no longer allowed. {now.reason}", now.next_step)
            return judging.resolve(node, case)

        async def finish(ending: Result | RelaydError) -> None:
            outcome, reason = (
                (ending.outcome, ending.reason)
                if isinstance(ending, Result)
                else ("refused" if isinstance(ending, Refused) else "failed", ending.cause)
            )
            await self._record(msgspec.structs.replace(entry, outcome=outcome, reason=reason))

        try:
            await self.runtime.store.read(check_again)
        except RelaydError as error:
            await finish(error)
            raise
        try:
            await self._record(msgspec.structs.replace(entry, outcome="started"))
        except Exception as error:
            why = explain(error) or RelaydError(repr(error))
            raise RelaydError(
                f"Nothing was done, since the audit log cannot be written. {why.cause}",
                why.next_step,
            ) from None
        try:
            result = await self._act(case, poking.Guard(check_again, finish), entry, deadline)
        except Exception as error:
            await finish(explain(error) or RelaydError(f"Internal error: {error!r}"))
            raise
        try:
            await finish(result)
        except Exception:  # it has happened, and the sender must hear so
            result.reason += " The outcome could not be added to the audit log."
        return result

    async def _act(self, case: Case, guard: poking.Guard, entry: Entry, deadline: float) -> Result:
        runtime, action = self.runtime, case.request.action
        if isinstance(action, Spawn):
            async with self._spawning:
                await runtime.store.read(guard.check)
                return await spawning.spawn(runtime, case, action)
        binding = await runtime.store.read(guard.check)
        assert binding
        match action:
            case Peek():
                return await asyncio.to_thread(peeking.peek, runtime.home, binding, action)
            case Poke():
                return await poking.poke(
                    runtime, binding, poking.stamp(entry.sender, entry.request, action.text), guard
                )
            case Keys():
                return await asyncio.to_thread(poking.press, runtime.home, binding, action)
            case Stop():
                return await stopping.stop(runtime, binding, action, deadline - time.monotonic())


def _describe(node: Node, case: Case) -> Entry:
    team, request = team_by_id(node, case.team), case.request
    return Entry(
        request=os.urandom(6).hex(),
        op=request.action.op,
        team=team.name,
        sender=f"{case.seat}@{team.node_name(case.origin)}",
        key=case.origin.hex(),
        target=request.target,
        text=request.action.in_words(),
    )


def _ended(entry: Entry, verdict: Verdict, error: RelaydError, *, shorten: bool) -> Entry:
    text = entry.text[:_REFUSED_TEXT] if shorten else entry.text
    return msgspec.structs.replace(
        entry, text=text, decision=verdict, outcome="not run", reason=error.cause
    )

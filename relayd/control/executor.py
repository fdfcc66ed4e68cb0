"""The executor decides on a request, asks a person, writes the record, and then acts."""

import asyncio
import time
from collections.abc import Callable
from functools import partial
from typing import NoReturn

from relayd.common import next_steps
from relayd.common.text import one_line
from relayd.control import audit, authorize, peek, poke, spawn, stop
from relayd.control.actions import Answer, Keys, Listing, Peek, Poke, Result, Spawn, Stop
from relayd.control.approvals import ApprovalQueue
from relayd.control.audit import AuditDecision
from relayd.control.audit_writer import AuditWriter, blank_entry, entry_for
from relayd.control.authorize import RequestContext
from relayd.control.dropped_texts import tell_sender
from relayd.control.listings import answer_listing
from relayd.control.local_approvals import LocalApprovals
from relayd.daemon.runtime import Runtime
from relayd.prompts.pending import PendingPrompts
from relayd.tasks.own_node import in_thread
from relayd_auth.errors import Refused, RelaydError, TimedOut
from relayd_sync.storage.database import explain
from relayd_sync.util.ratelimit import TokenBuckets

Sender = tuple[bytes, str]


class ControlExecutor:
    def __init__(
        self, runtime: Runtime, prepare_room: spawn.PrepareRoomJoin, prompts: PendingPrompts
    ) -> None:
        self.runtime, self.approvals = runtime, ApprovalQueue()
        self.local_approvals = LocalApprovals(self.approvals, prompts)
        self._allowed_limits, self._other_limits = TokenBuckets(300, 1), TokenBuckets(30, 20)
        self._refusal_log_limits = TokenBuckets(1, 60)
        self._pokes = poke.PokeQueue(runtime)
        self._spawner = spawn.Spawner(runtime, prepare_room, self._pokes)
        self._ready = runtime.tasks.start(self._close_unfinished())

    async def _close_unfinished(self) -> None:
        for entry in await self.runtime.store.read(audit.interrupted_entries):
            if entry.outcome == "dropped" and entry.decision != "asked":
                await self.runtime.store.write(partial(tell_sender, entry=entry))
            await AuditWriter(self.runtime, entry).add()

    async def record_rejected(self, team: bytes, origin: bytes, why: str) -> None:
        """Record a request that could not even be read."""
        if self._other_limits.take((origin, "")):
            entry = await self.runtime.store.read(lambda node: blank_entry(node, team, origin))
            await AuditWriter(self.runtime, entry).not_run("refused", why)

    async def handle(
        self,
        context: RequestContext,
        waiting: Callable[[str], None],
        withdrawn: asyncio.Future[None],
    ) -> Result:
        """`waiting` tells the sender that a person has been asked."""
        deadline, store = time.monotonic() + context.request.timeout, self.runtime.store
        await asyncio.wait([self._ready])
        decision, entry, is_from_owner = await store.read(
            lambda node: (
                authorize.decide(node, context),
                entry_for(node, context),
                context.is_from_owner(node),
            )
        )
        writer = AuditWriter(self.runtime, entry)
        # Another node can make up any number of seats, so it counts as one sender.
        sender = (context.origin, context.seat if context.origin == store.key.public else "")
        buckets = self._allowed_limits if decision.effect == "allow" else self._other_limits
        if not (is_from_owner or buckets.take(sender)):
            await self._refuse_over_limit(writer, sender)
        if decision.effect == "deny":
            await writer.rejected("denied", decision.reason)
            raise Refused(decision.reason, decision.next_step)
        try:  # nobody is asked about what cannot be done
            await store.read(lambda node: authorize.resolve_target(node, context))
        except RelaydError as error:
            await writer.not_run("refused", error.cause)
            raise
        if decision.effect == "ask":
            await self._get_approval(writer, context.team, sender, deadline, waiting, withdrawn)
        check = partial(authorize.reauthorize, context=context, approved=decision.effect == "ask")
        decided: AuditDecision = "approved" if decision.effect == "ask" else "allowed"
        writer.note(decision=decided, reason=decision.reason)
        try:
            if decided == "approved":  # much may have changed while it waited
                await store.read(check)
        except RelaydError as error:
            await writer.finish(error)
            raise
        return await self._run(context, writer, check, deadline)

    async def _refuse_over_limit(self, writer: AuditWriter, sender: Sender) -> NoReturn:
        cause = "There were too many requests from this sender."
        if self._refusal_log_limits.take(sender):
            await writer.rejected("refused", cause)
        raise Refused(cause, "Wait, and ask less often.")

    async def _get_approval(
        self,
        writer: AuditWriter,
        team: bytes,
        sender: Sender,
        deadline: float,
        waiting: Callable[[str], None],
        withdrawn: asyncio.Future[None],
    ) -> None:
        """Return only if a person approves."""
        entry = writer.entry
        answer = self.approvals.hold(entry, sender, deadline - time.monotonic(), team)
        if answer is None:
            await self._refuse_over_limit(writer, sender)
        withdrawn.add_done_callback(lambda _: answer.cancel())
        try:
            await writer.add_or_abort(decision="asked", outcome="waiting")
            waiting(entry.request)
            await asyncio.wait([answer], timeout=deadline - time.monotonic())
        finally:
            answer.cancel()
        if answer.cancelled():
            cause = "Nobody approved the request in time, so it expired."
            cause = "The sender withdrew the request." if withdrawn.done() else cause
            await writer.not_run("expired", cause)
            raise TimedOut(
                cause, ("Nothing was done. Ask again, with a longer ", next_steps.TIMEOUT, ".")
            )
        approved, by, reason = answer.result()
        writer.note(answered_by=by)
        if not approved:
            cause = "A person denied the request" + (f": {one_line(reason)}" if reason else ".")
            await writer.not_run("denied", cause)
            raise Refused(cause, "Write to them instead.")

    async def _run(
        self,
        context: RequestContext,
        writer: AuditWriter,
        check: authorize.Reauthorize,
        deadline: float,
    ) -> Result:
        await writer.add_or_abort(outcome="started")
        try:
            result = await self._act(context, writer, check, deadline)
        except Exception as error:
            await writer.finish(explain(error) or RelaydError(f"Internal error: {error!r}"))
            raise
        result.request = writer.entry.request
        try:
            await writer.finish(result)
        except Exception:  # it has happened, and the sender must hear so
            result.reason += " The outcome could not be added to the audit log."
        return result

    async def _act(
        self,
        context: RequestContext,
        writer: AuditWriter,
        check: authorize.Reauthorize,
        deadline: float,
    ) -> Result:
        runtime, action, entry = self.runtime, context.request.action, writer.entry
        if isinstance(action, Spawn):
            return await self._spawner.spawn(context, action, writer, check, deadline)
        binding = await runtime.store.read(check)
        if isinstance(action, Answer):
            held = await self.local_approvals.settle(
                context.team, entry.target, action, entry.sender
            )
            return Result(outcome="taken", reason=f"{held.headline}.")
        if isinstance(action, Listing):
            answer = partial(answer_listing, asker=context.question("peek"), listing=action)
            return await in_thread(runtime.home, answer)
        assert binding
        match action:
            case Peek():
                return await asyncio.to_thread(peek.peek, runtime.home, binding, action)
            case Poke():
                stamped = poke.stamp(entry.sender, entry.request, action.text)
                return await self._pokes.poke(
                    binding, stamped, poke.PokeCallbacks(check, writer.finish_waiting)
                )
            case Keys():
                return await asyncio.to_thread(poke.press, runtime.home, binding, action)
            case Stop():
                return await stop.stop(runtime, binding, action, deadline - time.monotonic())

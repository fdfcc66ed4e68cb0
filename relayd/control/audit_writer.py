"""The daemon writes one request's entries in the audit log here."""

import os
import time
from contextlib import suppress

import msgspec

from relayd.activity.periods import AgentPeriod
from relayd.control import audit
from relayd.control.actions import Result
from relayd.control.audit import AuditDecision, AuditEntry
from relayd.control.authorize import RequestContext
from relayd.control.dropped_texts import tell_sender
from relayd.daemon.runtime import Runtime
from relayd.store.node import Node
from relayd.teams.directory import find_team, team_by_id
from relayd_auth.errors import Refused, RelaydError
from relayd_sync.storage.database import explain

_MAX_REJECTED_TEXT = 200  # of a request that no rule lets in, so much is kept
_LOGGED_WAIT_MS = 1000


def entry_for(node: Node, context: RequestContext) -> AuditEntry:
    action = context.request.action
    known = blank_entry(node, context.team, context.origin, context.seat)
    return msgspec.structs.replace(
        known, op=action.op, target=context.request.target, text=action.describe()
    )


def blank_entry(node: Node, team_id: bytes, origin: bytes, seat: str = "?") -> AuditEntry:
    team = team_by_id(node, team_id)
    return AuditEntry(
        request=os.urandom(6).hex(),
        op="unknown",
        team=team.name,
        sender=f"{seat}@{team.node_name(origin)}",
        key=origin.hex(),
        target="?",
    )


def _log_wait(node: Node, entry: AuditEntry, since_ms: int) -> None:
    """The audit log stays here, so `report` on other nodes learns of the wait from the team's."""
    team, now_ms = find_team(node, entry.team), node.now_ms()
    if now_ms - since_ms >= _LOGGED_WAIT_MS and node.me in team.members:
        period = AgentPeriod(
            seat=entry.target,
            generation=0,
            state="waiting",
            since_ms=since_ms,
            until_ms=now_ms,
            reason=f"{entry.op} {entry.decision}, from {entry.sender}",
        )
        node.record(team.id, period)


class AuditWriter:
    def __init__(self, runtime: Runtime, entry: AuditEntry) -> None:
        self._runtime, self.entry = runtime, entry
        self._asked_ms: int | None = None  # while the request waits for a person

    def note(self, **changes: str) -> AuditEntry:
        """Each entry is the one before it, with what has changed since."""
        self.entry = msgspec.structs.replace(self.entry, **changes)
        return self.entry

    def follow_up(self, op: str, text: str) -> "AuditWriter":
        """Return a writer for a part of this request that has an outcome of its own."""
        entry = msgspec.structs.replace(self.entry, request=os.urandom(6).hex(), op=op, text=text)
        return AuditWriter(self._runtime, entry)

    async def add(self, **changes: str) -> None:
        entry = self.note(**changes)
        head = await self._runtime.store.write(lambda node: audit.record(node, entry))
        audit.save_head(self._runtime.home, head)
        if entry.decision == "asked":
            self._asked_ms = self._asked_ms or int(time.time() * 1000)
        elif asked_ms := self._asked_ms:
            self._asked_ms = None
            with suppress(RelaydError):  # the request stands even if its team has gone
                await self._runtime.store.write(lambda node: _log_wait(node, entry, asked_ms))

    async def add_or_abort(self, **changes: str) -> None:
        try:
            await self.add(**changes)
        except Exception as error:
            why = explain(error) or RelaydError(repr(error))
            raise RelaydError(
                f"Nothing was done, since the audit log cannot be written. {why.cause}",
                why.next_step,
            ) from None

    async def not_run(self, decision: AuditDecision, why: str) -> None:
        await self.add_or_abort(decision=decision, outcome="not run", reason=why)

    async def rejected(self, decision: AuditDecision, why: str) -> None:
        self.note(text=self.entry.text[:_MAX_REJECTED_TEXT])
        await self.not_run(decision, why)

    async def finish(self, result: Result | RelaydError) -> None:
        if isinstance(result, Result):
            await self.add(outcome=result.outcome, reason=result.reason)
        else:
            outcome = "refused" if isinstance(result, Refused) else "failed"
            await self.add(outcome=outcome, reason=result.cause)

    async def finish_waiting(self, result: Result | RelaydError) -> None:
        """Record the end of a text whose sender last heard that it was waiting."""
        await self.finish(result)
        if isinstance(result, RelaydError):
            await self._runtime.store.write(lambda node: tell_sender(node, self.entry))

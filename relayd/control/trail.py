"""One request's entries in the audit log, as the daemon writes them."""

import os

import msgspec

from relayd.control import audit
from relayd.control.actions import Result
from relayd.control.audit import Entry, Verdict
from relayd.control.judging import Case
from relayd.daemon.runtime import Runtime
from relayd.node import Node
from relayd.teams.directory import team_by_id
from relayd_auth.errors import Refused, RelaydError
from relayd_sync.database import explain

_UNWANTED_TEXT = 200  # of a request that no rule lets in, so much is kept


def describe(node: Node, case: Case) -> Entry:
    action = case.request.action
    known = describe_unread(node, case.team, case.origin, case.seat)
    return msgspec.structs.replace(
        known, op=action.op, target=case.request.target, text=action.in_words()
    )


def describe_unread(node: Node, team_id: bytes, origin: bytes, seat: str = "?") -> Entry:
    team = team_by_id(node, team_id)
    return Entry(
        request=os.urandom(6).hex(),
        op="unknown",
        team=team.name,
        sender=f"{seat}@{team.node_name(origin)}",
        key=origin.hex(),
        target="?",
    )


class Trail:
    def __init__(self, runtime: Runtime, entry: Entry) -> None:
        self._runtime, self.entry = runtime, entry

    def note(self, **changes: str) -> Entry:
        """Each entry is the one before it, with what has changed since."""
        self.entry = msgspec.structs.replace(self.entry, **changes)
        return self.entry

    async def add(self, **changes: str) -> None:
        entry = self.note(**changes)
        head = await self._runtime.store.write(lambda node: audit.record(node, entry))
        audit.keep_head(self._runtime.home, head)

    async def before_acting(self, **changes: str) -> None:
        try:
            await self.add(**changes)
        except Exception as error:
            why = explain(error) or RelaydError(repr(error))
            raise RelaydError(
                f"Nothing was done, since the audit log cannot be written. {why.cause}",
                why.next_step,
            ) from None

    async def not_run(self, verdict: Verdict, why: str) -> None:
        await self.before_acting(decision=verdict, outcome="not run", reason=why)

    async def unwanted(self, verdict: Verdict, why: str) -> None:
        self.note(text=self.entry.text[:_UNWANTED_TEXT])
        await self.not_run(verdict, why)

    async def finish(self, ending: Result | RelaydError) -> None:
        if isinstance(ending, Result):
            await self.add(outcome=ending.outcome, reason=ending.reason)
        else:
            outcome = "refused" if isinstance(ending, Refused) else "failed"
            await self.add(outcome=outcome, reason=ending.cause)

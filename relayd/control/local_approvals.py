"""This module joins this machine's waiting requests and prompts, and settles each once."""

from typing import NamedTuple

import msgspec

from relayd.common.text import one_line
from relayd.common.times import rfc3339
from relayd.control.actions import Answer
from relayd.control.approvals import Approval, ApprovalQueue, not_waiting
from relayd.prompts.model import Prompt, PromptAnswer
from relayd.prompts.pending import PendingPrompts
from relayd_auth.errors import BadInput, NotFound, Refused
from relayd_sync.storage.async_store import Notifier

MAX_SETTLED = 100
_PAST_TENSE = {"allow": "approved", "deny": "denied", "answer": "answered"}


class TeamApproval(NamedTuple):
    team: bytes
    approval: Approval


class SettledApproval(NamedTuple):
    """This is kept so that a later answer can be told who came first."""

    team: bytes
    right: str
    target: str
    outcome: str


class LocalApprovals:
    """This holds what waits on this machine. Its callers decide who may see and answer it."""

    def __init__(self, requests: ApprovalQueue, prompts: PendingPrompts) -> None:
        self.changed = Notifier()
        self.settled: dict[str, SettledApproval] = {}
        self._requests, self._prompts = requests, prompts
        for source in (requests, prompts):
            source.changed.listeners.add(self.changed.notify)

    def waiting(self) -> list[TeamApproval]:
        return [
            *(TeamApproval(self._requests.team_of(a.id), a) for a in self._requests.waiting()),
            *(
                TeamApproval(prompt.team, _as_approval(prompt))
                for prompt in self._prompts.waiting()
            ),
        ]

    async def settle(self, team: bytes, target: str, answer: Answer, by: str) -> Approval:
        """The team, target and right are those that the answer was allowed for."""
        allowed_for = (team, answer.op, target)
        for held_in, held in self.waiting():
            if held.id == answer.id and (held_in, held.right, held.target) == allowed_for:
                break
        else:
            earlier = self.settled.get(answer.id)
            if earlier and earlier[:3] == allowed_for:
                raise already_settled(answer.id, earlier.outcome)
            raise not_waiting(answer.id)
        if held.digest != answer.digest:
            raise Refused(
                "The answer is for another text than the one that waits, so nothing was done.",
                "`relayd approvals` shows it as it is.",
            )
        outcome = SettledApproval(*allowed_for, f"{_PAST_TENSE[answer.verdict]} by {by}")
        if held.kind != "approval":
            await self._answer_prompt(answer, outcome)
        elif answer.verdict == "answer":
            raise BadInput("That request is not a question.", "Approve it, or deny it.")
        else:
            approved = answer.verdict == "allow"
            self._requests.answer(held.id, approved=approved, by=by, reason=answer.text)
            self._remember(held.id, outcome)
        return held

    async def _answer_prompt(self, answer: Answer, outcome: SettledApproval) -> None:
        given = PromptAnswer(answer.verdict, answer.text)
        self._prompts.check(answer.id, given)
        self._remember(answer.id, outcome)  # Another answer may come while the harness is told.
        try:
            await self._prompts.answer(answer.id, given)
        except Exception:
            self.settled.pop(answer.id, None)
            raise

    def _remember(self, id: str, outcome: SettledApproval) -> None:
        self.settled[id] = outcome
        if len(self.settled) > MAX_SETTLED:
            del self.settled[next(iter(self.settled))]


def already_settled(id: str, outcome: str) -> NotFound:
    return NotFound(
        f"The request {id} was already {one_line(outcome)}, so this answer did nothing.",
        "`relayd approvals` shows those that wait.",
    )


def _as_approval(prompt: Prompt) -> Approval:
    held = Approval(prompt.id, one_line(prompt.tool), "", prompt.seat, prompt.seat, prompt.text, "")
    return msgspec.structs.replace(
        held,
        kind=prompt.kind,
        since=rfc3339(prompt.since_ms),
        options=prompt.options,
        is_whole=prompt.is_whole,
    )

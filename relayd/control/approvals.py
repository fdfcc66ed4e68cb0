"""This module keeps requests that wait for a person.

They live in the daemon's memory, so none survives it.
"""

import asyncio
import hashlib
import time
from typing import Literal, NamedTuple

import msgspec

from relayd.common.times import rfc3339
from relayd.control.actions import Verdict
from relayd.control.audit import AuditEntry
from relayd.seats.caller import Caller, refuse_agents, require_person
from relayd.store.node import Node
from relayd.system.clock import seconds_since_boot
from relayd_auth.errors import NotFound
from relayd_sync.storage.async_store import Notifier

MAX_PER_SENDER = 5


class Approval(msgspec.Struct, frozen=True):
    """An approval is a control request, or an agent's prompt, that waits for a person."""

    id: str
    op: str  # for a prompt, the agent's tool
    team: str
    sender: str = msgspec.field(name="from")
    target: str
    text: str
    expires_at: str  # empty for a prompt, which waits for as long as its agent does
    node: str = ""
    kind: Literal["approval", "permission", "question"] = "approval"
    since: str = ""
    options: tuple[str, ...] = ()  # the answers that a question offers
    is_whole: bool = True  # If not, the text lacks something, and it can only be denied.
    renamed_to: str = ""  # what the target is called now, if that is not its first name

    @property
    def seat(self) -> str:
        return self.renamed_to or self.target

    @property
    def right(self) -> str:
        """A person on another machine needs a rule for this operation."""
        return "approve" if self.kind == "approval" else "answer"

    @property
    def digest(self) -> str:
        """An answer carries this, so that it counts only for what the person was shown."""
        shown = (self.id, self.kind, self.op, self.sender, self.target, self.text, self.options)
        return hashlib.sha256(msgspec.json.encode([*shown, self.is_whole])).hexdigest()

    @property
    def headline(self) -> str:
        """This says who asks for what, and holds nothing of the text."""
        if self.kind == "approval":
            return f"{self.sender or 'Someone'} asks to {self.op} {self.seat}"
        asks = "a question" if self.kind == "question" else f"to use {self.op or 'a tool'}"
        return f"{self.seat} asks {asks}"

    @property
    def next_step(self) -> str:
        short = self.id[:12]
        if not self.is_whole:
            return f"relayd deny {short}"
        if self.kind == "question":
            return f"relayd answer {short} TEXT"
        return f"relayd approve {short}"


class GivenAnswer(msgspec.Struct, frozen=True):
    """This is an answer as a command, the workspace or a page gives it."""

    id: str
    verdict: Verdict
    text: str = ""  # This is the reason for a denial, or the answer to a question.
    digest: str = ""  # It is that of what the person saw, or else of what is listed now.


class ApprovalOutcome(NamedTuple):
    approved: bool
    by: str
    reason: str


class _PendingApproval(NamedTuple):
    approval: Approval
    sender: object
    answer: asyncio.Future[ApprovalOutcome]
    deadline: float
    team: bytes


class ApprovalQueue:
    def __init__(self) -> None:
        self.changed = Notifier()
        self._pending: dict[str, _PendingApproval] = {}

    def waiting(self) -> list[Approval]:
        # A request's timer stands still while the machine sleeps, so its deadline is checked too.
        unanswered = (held for held in self._pending.values() if not held.answer.done())
        return [held.approval for held in unanswered if seconds_since_boot() < held.deadline]

    def hold(
        self, entry: AuditEntry, sender: object, seconds: float, team: bytes = b""
    ) -> asyncio.Future[ApprovalOutcome] | None:
        """It is listed until the future is answered or cancelled. None if too many wait."""
        if sum(held.sender == sender for held in self._pending.values()) >= MAX_PER_SENDER:
            return None
        since, ends = (rfc3339(int((time.time() + later) * 1000)) for later in (0, seconds))
        approval = Approval(
            entry.request,
            entry.op,
            entry.team,
            entry.sender,
            entry.target,
            entry.text,
            ends,
            since=since,
        )
        answer: asyncio.Future[ApprovalOutcome] = asyncio.get_running_loop().create_future()
        self._pending[approval.id] = _PendingApproval(
            approval, sender, answer, seconds_since_boot() + seconds, team
        )
        answer.add_done_callback(lambda _: self._drop(approval.id))
        self.changed.notify()
        return answer

    def _drop(self, request: str) -> None:
        del self._pending[request]
        self.changed.notify()

    def team_of(self, request: str) -> bytes:
        return self._pending[request].team

    def answer(self, request: str, *, approved: bool, by: str = "", reason: str = "") -> None:
        if all(held.id != request for held in self.waiting()):
            raise not_waiting(request)
        self._pending[request].answer.set_result(ApprovalOutcome(approved, by, reason))


def require_may_answer(node: Node, caller: Caller, *, approved: bool) -> None:
    """Only a person approves. A script may deny, but an agent may not."""
    if approved:
        require_person(node, caller, "approve a request")
    else:
        refuse_agents(node, caller, "answer a request")


def not_waiting(request: str) -> NotFound:
    return NotFound(
        f"No request {request!r} is waiting.",
        "It may have been answered or have expired; `relayd approvals` shows those that wait.",
    )

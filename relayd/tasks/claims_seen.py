"""This module keeps the log's record of which nodes have seen each claim."""

from collections.abc import Sequence
from typing import ClassVar

from relayd.store.node import Node
from relayd.store.payloads import Payload
from relayd.tasks.fold import TaskStep
from relayd.tasks.model import MAX_ITEMS, EventIds
from relayd.tasks.tables import load_step
from relayd.teams.directory import Team
from relayd_sync.storage.events import Key
from relayd_sync.storage.log import LogEntry

# Each claim in force that this node has not answered in the log, and its claimant's summary.
_UNANSWERED = """
SELECT tasks.claim, all_but FROM tasks INDEXED BY tasks_held
LEFT JOIN claims_seen summary ON summary.claim = tasks.claim AND summary.node = tasks.node
WHERE tasks.team = ?1 AND tasks.claim IS NOT NULL AND NOT EXISTS
    (SELECT 1 FROM claims_seen own WHERE own.claim = tasks.claim AND own.node = ?2)
"""


class ClaimsSeen(Payload):
    """The author holds these claims. Any claim of its own that rivals one came before this.

    With `all_but`, a claimant says the same of every member but those.
    """

    kind: ClassVar[str] = "task.seen"
    claims: EventIds
    all_but: tuple[Key, ...] | None = None

    def cites(self) -> tuple[bytes, ...]:
        return self.claims

    def apply(self, node: Node, entry: LogEntry) -> None:
        all_but = None if self.all_but is None else b"".join(self.all_but)
        node.db.run_many(
            # A copied home may write two, and every node must keep the same one.
            "INSERT INTO claims_seen VALUES (?, ?, ?, ?4)"
            " ON CONFLICT DO UPDATE SET all_but = coalesce(min(all_but, ?4), all_but, ?4)",
            [(claim, entry.event.author, entry.team, all_but) for claim in self.claims],
        )


def unseen_by(team: Team, claim: TaskStep) -> list[bytes]:
    query = "SELECT node, all_but FROM claims_seen WHERE claim = ?"
    seen = dict(team.node.db.rows(query, claim.id))
    all_but = seen.get(claim.node)
    return [
        key
        for key in team.members
        if key != claim.node and key not in seen and (all_but is None or key in all_but)
    ]


def record_seen(
    node: Node, team: bytes, claims: Sequence[bytes], all_but: tuple[bytes, ...] | None = None
) -> None:
    for start in range(0, len(claims), MAX_ITEMS):
        node.record(team, ClaimsSeen(tuple(claims[start : start + MAX_ITEMS]), all_but))


def confirm_claims(node: Node, team: bytes) -> None:
    """Answer each claim whose own node does not gather answers, or has gone on without ours."""
    query = f"{_UNANSWERED} AND tasks.node != ?2 AND (all_but IS NULL OR instr(all_but, ?2))"
    rows = node.db.rows(query, team, node.me)
    due = [claim for claim, all_but in rows if all_but or not load_step(node, claim).change.gathers]
    record_seen(node, team, due)


def awaiting_summary(node: Node, team: bytes) -> list[TaskStep]:
    """Return the claims whose nodes, this one included, are still gathering answers."""
    claims = node.db.column(f"{_UNANSWERED} AND all_but IS NULL", team, node.me)
    return [step for claim in claims if (step := load_step(node, claim)).change.gathers]


def answered_by_summary(node: Node, team: bytes) -> list[bytes]:
    return node.db.column(f"{_UNANSWERED} AND all_but IS NOT NULL", team, node.me)

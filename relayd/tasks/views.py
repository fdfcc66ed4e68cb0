"""Tasks as they are shown, and finding them."""

from collections.abc import Iterable

import msgspec

from relayd.names import id_range, short_id, the_one
from relayd.node import Node
from relayd.seats.directory import Seats
from relayd.seats.manage import RELAYD
from relayd.tasks.events import load_task
from relayd.tasks.folding import Step, Task
from relayd.tasks.model import CLAIMABLE, OPEN, Handover, State
from relayd.times import rfc3339
from relayd_auth.errors import NotFound

# A task that could be claimed but for its dependencies is shown as blocked.
_SHOWN_STATE = "iif(waiting_on AND state IN ('ready', 'handed_over'), 'blocked', state)"


class Summary(msgspec.Struct, kw_only=True):
    id: str
    team: str
    title: str
    state: State
    owner: str | None
    node: str | None  # the owner's
    provisional: bool  # some node has not seen the claim, and may hold a rival one
    unseen_by: list[str]
    priority: int
    assignee: str | None
    tag: str | None
    scope: list[str]
    after: list[str]
    waiting_on: list[str]
    reason: str  # for its state, where that needs saying
    updated_at: str


class Happening(msgspec.Struct):
    at: str
    by: str
    node: str
    what: str  # add, edit, note, or a move
    counted: bool
    note: str
    changed: list[str]
    handover: Handover | None
    lost: list[str] = []  # what of it gave way to another's change
    overruled: dict[str, str] = {}  # the values that it gave to fields, where another's stand


class Detail(Summary, kw_only=True):
    description: str
    acceptance: str
    handover: Happening | None  # the latest
    history: list[Happening]
    warnings: list[str] = []


def locate(node: Node, prefix: str, team: bytes | None = None) -> tuple[bytes, bytes]:
    """The task's id and its team's. It may be in any of this node's teams unless one is given."""
    query = "SELECT id, team FROM tasks WHERE id BETWEEN ? AND ? AND team = ifnull(?, team) LIMIT 2"
    rows: list[tuple[bytes, bytes]] = node.db.rows(query, *id_range(prefix, "task"), team)
    missing = NotFound(f"There is no task {prefix!r}.", "`relayd task list` shows the ids.")
    return the_one(rows, "task", prefix, missing)


def list_tasks(
    seats: Seats, states: Iterable[State] = OPEN, limit: int = 0, skip: int = 0
) -> list[Summary]:
    """Open ones first; then the most urgent, then the oldest."""
    ids = seats.team.node.db.column(
        f"SELECT id FROM tasks WHERE team = ? AND {_SHOWN_STATE}"
        " IN (SELECT value FROM json_each(?))"
        " ORDER BY state IN ('done', 'cancelled'), priority, hlc, id LIMIT ? OFFSET ?",
        *(seats.team.id, msgspec.json.encode(list(states)).decode(), limit or -1, skip),
    )
    return [summarise(seats, each, load_task(seats.team.node, each)) for each in ids]


def column(seats: Seats, state: State, limit: int, skip: int) -> list[Summary]:
    """Of a board. Closed tasks only pile up, so there the newest come first."""
    ids = seats.team.node.db.column(
        f"SELECT id FROM tasks WHERE team = ?1 AND state IN (?2, 'ready', 'handed_over')"
        f" AND {_SHOWN_STATE} = ?2 ORDER BY {'priority, hlc' if state in OPEN else 'hlc DESC'}, id"
        " LIMIT ?3 OFFSET ?4",
        *(seats.team.id, state, limit, skip),
    )
    return [summarise(seats, each, load_task(seats.team.node, each)) for each in ids]


def get(seats: Seats, prefix: str) -> Detail:
    return describe(seats, locate(seats.team.node, prefix, seats.team.id)[0])


def count_by_state(node: Node, team: bytes) -> dict[State, int]:
    return dict(
        node.db.rows(f"SELECT {_SHOWN_STATE}, count(*) FROM tasks WHERE team = ? GROUP BY 1", team)
    )


def author(seats: Seats, step: Step) -> str:
    if step.change.by == RELAYD:
        return f"a script on {seats.team.node_name(step.node)}"
    return seats.address(step.change.by, step.node)


def unseen_by(seats: Seats, claim: Step) -> list[bytes]:
    seen = seats.team.node.db.column("SELECT node FROM claims_seen WHERE claim = ?", claim.id)
    return [key for key in seats.team.members if key not in (claim.node, *seen)]


def summarise(seats: Seats, task_id: bytes, task: Task) -> Summary:
    team, fields, holder = seats.team, task.fields, task.holder
    audience = fields.audience or ""
    needed = team.node.db.rows(
        "SELECT after, state FROM task_edges JOIN tasks ON id = after WHERE task = ? AND counts",
        task_id,
    )
    waiting = {after: state for after, state in needed if state != "done"}
    unseen = sorted(map(team.node_name, unseen_by(seats, holder))) if holder else []
    held_up = bool(waiting) and task.state in CLAIMABLE
    waits = "waits for " + ", ".join(
        f"{short_id(after)} ({state})" for after, state in waiting.items()
    )
    return Summary(
        id=task_id.hex(),
        team=team.name,
        title=fields.title or "",
        state="blocked" if held_up else task.state,
        owner=author(seats, holder) if holder else None,
        node=team.node_name(holder.node) if holder else None,
        provisional=bool(unseen),
        unseen_by=unseen,
        priority=fields.priority or 0,
        assignee=None if audience[:1] in "@" else audience,
        tag=audience[1:] if audience[:1] == "@" else None,
        scope=list(fields.scope or ()),
        after=[after.hex() for after, _ in needed],
        waiting_on=[after.hex() for after in waiting],
        reason=waits if held_up else _reason(seats, task),
        updated_at=rfc3339(task.steps[-1].at_ms),
    )


def _reason(seats: Seats, task: Task) -> str:
    assert task.moved
    change, who = task.moved.change, author(seats, task.moved)
    if task.holder and task.holder.node not in seats.team.members:
        return "its holder's node was removed from the team; a person can release it"
    said = {
        "abandon": f"the agent of {who} ended while holding it",
        "handover": f"handed over by {who}",
        "block": change.note,
    }
    return said.get(change.move or "", "")


def describe(seats: Seats, task_id: bytes) -> Detail:
    task = load_task(seats.team.node, task_id)

    def happening(step: Step) -> Happening:
        change = step.change
        changed = [
            name
            for name, value in msgspec.structs.asdict(change.fields).items()
            if value is not None
        ]
        changed += ["after"] * bool(change.after or change.not_after)
        what = "add" if step.id == task_id else change.move or ("edit" if changed else "note")
        who = (author(seats, step), seats.team.node_name(step.node))
        lost = [loss.what for loss in task.losses if loss.step.id == step.id]
        values = {n: getattr(change.fields, n) for n in changed if f"edit of its {n}" in lost}
        return Happening(
            rfc3339(step.at_ms),
            *who,
            what,
            step.id not in task.void,
            change.note,
            changed,
            change.handover,
            lost,
            {n: "\n".join(v) if isinstance(v, tuple) else str(v) for n, v in values.items()},
        )

    return Detail(
        **msgspec.structs.asdict(summarise(seats, task_id, task)),
        description=task.fields.description or "",
        acceptance=task.fields.acceptance or "",
        handover=happening(task.handover) if task.handover else None,
        history=list(map(happening, task.steps)),
    )

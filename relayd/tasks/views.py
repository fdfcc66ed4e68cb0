"""This module finds tasks, and loads them as they are shown."""

from collections.abc import Iterable

import msgspec

from relayd.common import next_steps
from relayd.common.dates import parse_since
from relayd.common.names import id_range, require_unique, short_id
from relayd.common.times import rfc3339
from relayd.files.model import AttachmentInfo
from relayd.files.states import describe as describe_file
from relayd.seats.directory import Seats
from relayd.seats.manage import RELAYD
from relayd.store.node import Node
from relayd.tasks.audiences import audience_label
from relayd.tasks.claims_seen import unseen_by
from relayd.tasks.fold import TaskStep
from relayd.tasks.history import TaskHistory
from relayd.tasks.model import CLAIMABLE, OPEN, Handover, State
from relayd.tasks.tables import Task, load_step, load_task
from relayd.tasks.work import WorkSummary, latest_work, summarise_work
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
    attachments: list[AttachmentInfo] = []
    id: str = ""  # `erase` takes it


class Detail(Summary, kw_only=True):
    description: str
    acceptance: str
    handover: Happening | None  # the latest
    history: list[Happening]
    earlier: int = 0  # how many steps the history leaves out
    warnings: list[str] = []
    work: WorkSummary | None = None  # the latest commits


def locate(node: Node, prefix: str, team: bytes | None = None) -> tuple[bytes, bytes]:
    """The task's id and its team's. It may be in any of this node's teams unless one is given."""
    query = "SELECT id, team FROM tasks WHERE id BETWEEN ? AND ? AND team = ifnull(?, team) LIMIT 2"
    rows: list[tuple[bytes, bytes]] = node.db.rows(query, *id_range(prefix, "task"), team)
    missing = NotFound(f"There is no task {prefix!r}.", (next_steps.LIST_TASKS, " shows the ids."))
    return require_unique(rows, "task", prefix, missing)


def list_tasks(
    seats: Seats,
    states: Iterable[State] = OPEN,
    limit: int = 0,
    skip: int = 0,
    since: str | None = None,
) -> list[Summary]:
    """Open ones first; then the most urgent, then the oldest. `since` is of the last change."""
    since_ms = parse_since(since, seats.team.node.now_ms())
    changed = " AND id IN (SELECT task FROM task_steps WHERE team = ?1 AND at_ms >= ?5)"
    ids = seats.team.node.db.column(
        f"SELECT id FROM tasks INDEXED BY tasks_open_first WHERE team = ?1 AND {_SHOWN_STATE}"
        f" IN (SELECT value FROM json_each(?2)){changed if since_ms else ''}"
        " ORDER BY state IN ('done', 'cancelled'), priority, hlc, id LIMIT ?3 OFFSET ?4",
        *(seats.team.id, msgspec.json.encode(list(states)).decode(), limit or -1, skip),
        *([since_ms] if since_ms else []),
    )
    return [summarise(seats, each, load_task(seats.team.node, each)) for each in ids]


def board_column(seats: Seats, state: State, limit: int, skip: int) -> list[Summary]:
    """Of a board. Closed tasks only pile up, so there the last to be closed come first."""
    order = "priority, hlc, id" if state in OPEN else "moved_ms DESC, id DESC"
    stored = "?2, 'ready', 'handed_over'" if state == "blocked" else "?2"
    ids = seats.team.node.db.column(
        f"SELECT id FROM tasks WHERE team = ?1 AND state IN ({stored})"
        f" AND {_SHOWN_STATE} = ?2 ORDER BY {order}"
        " LIMIT ?3 OFFSET ?4",
        *(seats.team.id, state, limit, skip),
    )
    return [summarise(seats, each, load_task(seats.team.node, each)) for each in ids]


def get(seats: Seats, prefix: str, last: int = 0) -> Detail:
    return describe(seats, locate(seats.team.node, prefix, seats.team.id)[0], last)


def titles(node: Node, ids: Iterable[str]) -> dict[str, str]:
    return {each: load_task(node, bytes.fromhex(each)).fields.title or "" for each in ids}


def open_ids(node: Node, team: bytes, most: int) -> list[str]:
    query = (
        "SELECT id FROM tasks INDEXED BY tasks_open_first WHERE team = ?"
        " AND (state IN ('done', 'cancelled')) = 0 ORDER BY priority, hlc, id LIMIT ?"
    )
    return [each.hex() for each in node.db.column(query, team, most)]


def count_by_state(node: Node, team: bytes) -> dict[State, int]:
    return dict(
        node.db.rows(f"SELECT {_SHOWN_STATE}, count(*) FROM tasks WHERE team = ? GROUP BY 1", team)
    )


def author(seats: Seats, step: TaskStep) -> str:
    if step.change.by == RELAYD:
        who = "a script" if step.depth == 0 else RELAYD
        return f"{who} on {seats.team.node_name(step.node)}"
    return seats.address(step.change.by, step.node)


def summarise(seats: Seats, task_id: bytes, task: Task) -> Summary:
    team, fields, holder = seats.team, task.fields, task.holder
    audience = fields.audience or ""
    needed = team.node.db.rows(
        "SELECT after, state FROM task_edges JOIN tasks ON id = after WHERE task = ? AND counts",
        task_id,
    )
    waiting = {after: state for after, state in needed if state != "done"}
    unseen = sorted(map(team.node_name, unseen_by(team, holder))) if holder else []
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
        assignee=None if audience[:1] in "@" else audience_label(seats, audience),
        tag=audience[1:] if audience[:1] == "@" else None,
        scope=list(fields.scope or ()),
        after=[after.hex() for after, _ in needed],
        waiting_on=[after.hex() for after in waiting],
        reason=waits if held_up else _reason(seats, task),
        updated_at=rfc3339(task.updated_ms),
    )


def _reason(seats: Seats, task: Task) -> str:
    change, who = task.moved.change, author(seats, task.moved)
    said = {
        "abandon": change.note or f"the agent of {who} ended while holding it",
        "handover": f"handed over by {who}",
        "block": change.note,
    }
    return said.get(change.move or "", "")


def _history_entry(seats: Seats, step: TaskStep, counted: bool, lost: list[str]) -> Happening:
    change, given = step.change, step.change.fields.given()
    changed = [*given, *["after"] * bool(change.after or change.not_after)]
    what = "add" if step.depth == 0 else change.move or ("edit" if changed else "note")
    if "audience" in given:
        given["audience"] = audience_label(seats, given["audience"])
    values = {name: value for name, value in given.items() if f"edit of its {name}" in lost}
    return Happening(
        rfc3339(step.at_ms),
        author(seats, step),
        seats.team.node_name(step.node),
        what,
        counted,
        change.text,
        changed,
        change.handover,
        lost,
        {n: "\n".join(v) if isinstance(v, tuple) else str(v) for n, v in values.items()},
        attachments=[describe_file(seats.team.node, each) for each in change.attachments],
        id=step.id.hex(),
    )


def _history(seats: Seats, history: TaskHistory) -> list[Happening]:
    lost: dict[bytes, list[str]] = {}
    for loss in history.losses():
        lost.setdefault(loss.step.id, []).append(loss.what)
    return [_history_entry(seats, s, history.counts(s), lost.get(s.id, [])) for s in history.steps]


def describe(seats: Seats, task_id: bytes, last: int = 0) -> Detail:
    """With `last`, the history has at most so many steps."""
    node = seats.team.node
    with node.db.snapshot():
        task, history = load_task(node, task_id), TaskHistory(node, task_id, last)
        made = load_step(node, task.handover) if task.handover else None
        work = latest_work(node, task_id)
        return Detail(
            **msgspec.structs.asdict(summarise(seats, task_id, task)),
            description=task.fields.description or "",
            acceptance=task.fields.acceptance or "",
            handover=_history_entry(seats, made, True, []) if made else None,
            history=_history(seats, history),
            earlier=history.earlier,
            work=summarise_work(seats, work) if work else None,
        )

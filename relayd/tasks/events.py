"""Task events. Each change folds its task again, and the tables hold what queries need of that."""

from typing import TYPE_CHECKING, ClassVar

import msgspec

from relayd.names import require_canonical
from relayd.payloads import Feature, Payload
from relayd.seats.events import require_seat_name
from relayd.tasks.folding import Change, Step, Task, closes_cycle, fold
from relayd.tasks.model import MAX_ITEMS, Ids
from relayd_auth.errors import BadInput
from relayd_sync.events import Hash
from relayd_sync.log import Entry

if TYPE_CHECKING:
    from relayd.node import Node

_SCHEMA = """
CREATE TABLE task_steps (
    task BLOB NOT NULL, depth INTEGER NOT NULL, id BLOB NOT NULL, team BLOB NOT NULL,
    step BLOB NOT NULL, PRIMARY KEY (task, depth, id)
) WITHOUT ROWID;
CREATE TABLE tasks (
    id BLOB PRIMARY KEY, team BLOB NOT NULL, hlc INTEGER NOT NULL, state TEXT NOT NULL,
    priority INTEGER NOT NULL, audience TEXT NOT NULL,
    claim BLOB, seat TEXT, node BLOB,  -- the holder, or the last one if it handed over or ended
    waiting_on INTEGER NOT NULL
) WITHOUT ROWID;
CREATE INDEX tasks_in_order ON tasks (team, state, priority, hlc);
CREATE INDEX tasks_to_claim ON tasks (team, audience, priority, hlc)
    WHERE state IN ('ready', 'handed_over') AND waiting_on = 0;
CREATE INDEX tasks_by_holder ON tasks (team, node, seat) WHERE node IS NOT NULL;
CREATE TABLE task_edges (
    task BLOB NOT NULL, after BLOB NOT NULL, team BLOB NOT NULL,
    step BLOB NOT NULL, seat TEXT NOT NULL, node BLOB NOT NULL, counts INTEGER NOT NULL,
    PRIMARY KEY (task, after)
) WITHOUT ROWID;
CREATE INDEX task_edges_back ON task_edges (after);
CREATE INDEX task_edges_dropped ON task_edges (node) WHERE NOT counts;
CREATE TABLE task_losses (
    task BLOB NOT NULL, step BLOB NOT NULL, what TEXT NOT NULL, team BLOB NOT NULL,
    node BLOB NOT NULL, PRIMARY KEY (task, step, what)
) WITHOUT ROWID;
CREATE TABLE claims_seen (
    claim BLOB NOT NULL, node BLOB NOT NULL, team BLOB NOT NULL, PRIMARY KEY (claim, node)
) WITHOUT ROWID;
"""
_decoder = msgspec.msgpack.Decoder(Step)


def load_task(node: "Node", task: bytes) -> Task:
    query = "SELECT step FROM task_steps WHERE task = ? ORDER BY depth, id"
    return fold(map(_decoder.decode, node.db.column(query, task)))


def edges_of(node: "Node", team: bytes, which: str = "counts") -> dict[bytes, set[bytes]]:
    edges: dict[bytes, set[bytes]] = {}
    for task, after in node.db.rows(
        f"SELECT task, after FROM task_edges WHERE team = ? AND {which}", team
    ):
        edges.setdefault(task, set()).add(after)
    return edges


class Changed(Payload):
    """With no task it adds one, whose id is this event's."""

    kind: ClassVar[str] = "task.change"
    change: Change
    task: Hash | None = None

    def cites(self) -> tuple[bytes, ...]:
        return (*filter(None, [self.task]), *self.change.basis, *self.change.after)

    def check(self) -> None:
        change = self.change
        require_seat_name(change.by)
        if change.fields.audience:
            require_canonical(change.fields.audience.removeprefix("@"), "assignee")
        if self.task is None and change.fields.title is None:
            raise BadInput("The task has no title.")

    def apply(self, node: "Node", entry: Entry) -> None:
        db, task, change = node.db, self.task or entry.id, self.change
        depths = dict(db.rows("SELECT id, depth FROM task_steps WHERE task = ?", task))
        if self.task and not depths:  # it is no task, or one that does not count
            return
        depth = self.task and 1 + max((depths.get(each, 0) for each in change.basis), default=0)
        step = msgspec.msgpack.encode(
            Step(entry.id, entry.event.author, entry.event.wall_ms, change)
        )
        row = (task, depth or 0, entry.id, entry.team, step)
        db.run("INSERT INTO task_steps VALUES (?, ?, ?, ?, ?)", *row)
        before = db.rows("SELECT after, step FROM task_edges WHERE task = ? ORDER BY after", task)
        was_done = db.value("SELECT state = 'done' FROM tasks WHERE id = ?", task)
        folded = load_task(node, task)
        _write_task(node, entry, task, folded)
        if before != sorted((after, step.id) for after, step in folded.after.items()):
            _write_edges(node, entry.team, task, folded)
            if self.task:  # nothing depends on a new task yet, so it closes no cycle
                _break_cycles(node, entry.team)
            _count_waiting(node, "id = ?", task)
        if bool(was_done) != (folded.state == "done"):
            _count_waiting(node, "id IN (SELECT task FROM task_edges WHERE after = ?)", task)


def _write_task(node: "Node", entry: Entry, task: bytes, folded: Task) -> None:
    moved = folded.moved
    left = moved if moved and moved.change.move in ("abandon", "handover") else None
    last = folded.holder or left
    node.db.run(
        "INSERT INTO tasks VALUES (?, ?, ?, ?4, ?5, ?6, ?7, ?8, ?9, 0) ON CONFLICT DO UPDATE"
        " SET (state, priority, audience, claim, seat, node) = (?4, ?5, ?6, ?7, ?8, ?9)",
        *(task, entry.team, entry.event.hlc),
        *(folded.state, folded.fields.priority, folded.fields.audience),
        *(folded.holder and folded.holder.id, last and last.change.by, last and last.node),
    )
    node.db.run("DELETE FROM task_losses WHERE task = ?", task)
    for loss in folded.losses:
        row = (task, loss.step.id, loss.what, entry.team, loss.step.node)
        node.db.run("REPLACE INTO task_losses VALUES (?, ?, ?, ?, ?)", *row)


def _write_edges(node: "Node", team: bytes, task: bytes, folded: Task) -> None:
    node.db.run("DELETE FROM task_edges WHERE task = ?", task)
    for after, step in folded.after.items():
        row = (task, after, team, step.id, step.change.by, step.node)
        node.db.run("INSERT INTO task_edges VALUES (?, ?, ?, ?, ?, ?, 1)", *row)


def _break_cycles(node: "Node", team: bytes) -> None:
    """Dependencies that tasks were added with stand. Of later ones, the lower hash goes first."""
    edges = edges_of(node, team, "step = task")
    query = (
        "SELECT task, after, counts FROM task_edges WHERE team = ? AND step != task"
        " ORDER BY step, after"
    )
    for task, after, counted in node.db.rows(query, team):
        if counts := not closes_cycle(edges, task, after):
            edges.setdefault(task, set()).add(after)
        if counts != counted:
            node.db.run(
                "UPDATE task_edges SET counts = ? WHERE task = ? AND after = ?", counts, task, after
            )
            _count_waiting(node, "id = ?", task)


def _count_waiting(node: "Node", which: str, task: bytes) -> None:
    node.db.run(
        "UPDATE tasks SET waiting_on = (SELECT count(*) FROM task_edges JOIN tasks needed"
        " ON needed.id = after WHERE task = tasks.id AND counts AND needed.state != 'done')"
        f" WHERE {which}",
        task,
    )


class Seen(Payload):
    """The author holds these claims. Any claim of its own that rivals one came before this."""

    kind: ClassVar[str] = "task.seen"
    claims: Ids

    def cites(self) -> tuple[bytes, ...]:
        return self.claims

    def apply(self, node: "Node", entry: Entry) -> None:
        rows = [(claim, entry.event.author, entry.team) for claim in self.claims]
        node.db.run_many("REPLACE INTO claims_seen VALUES (?, ?, ?)", rows)


def confirm_claims(node: "Node", team: bytes) -> None:
    query = (
        "SELECT claim FROM tasks INDEXED BY tasks_by_holder WHERE team = ?1 AND node != ?2"
        " AND claim IS NOT NULL AND NOT EXISTS"
        " (SELECT 1 FROM claims_seen seen WHERE seen.claim = tasks.claim AND seen.node = ?2)"
    )
    claims = node.db.column(query, team, node.me)
    for start in range(0, len(claims), MAX_ITEMS):
        node.record(team, Seen(tuple(claims[start : start + MAX_ITEMS])))


FEATURE = Feature(
    (Changed, Seen), ("task_steps", "tasks", "task_edges", "task_losses", "claims_seen"), _SCHEMA
)

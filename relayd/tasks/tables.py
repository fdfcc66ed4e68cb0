"""This module defines the tables that task events fill, and reads a task from them."""

from collections.abc import Iterator

import msgspec

from relayd.store.node import Node
from relayd.tasks.fold import MoveOutcome, StepKey, TaskStep
from relayd.tasks.model import DEFAULT_PRIORITY, State, TaskFields

TABLES = ("task_steps", "task_heads", "tasks", "task_asks", "task_edges", "claims_seen")
FILE_IN_USE = """
SELECT 1 FROM tasks WHERE state NOT IN ('done', 'cancelled') AND id = coalesce(
    (SELECT task FROM task_steps WHERE pos = a.pos), (SELECT task FROM task_work WHERE pos = a.pos)
)
"""

SCHEMA = """
CREATE TABLE task_steps (
    pos INTEGER PRIMARY KEY, id BLOB NOT NULL UNIQUE, task BLOB NOT NULL, team BLOB NOT NULL,
    depth INTEGER NOT NULL, is_note INTEGER NOT NULL,
    outcome BLOB NOT NULL,  -- as its author had it, after this step
    step BLOB NOT NULL, at_ms INTEGER NOT NULL
);
CREATE INDEX task_steps_by_time ON task_steps (team, at_ms);
CREATE INDEX task_steps_in_order ON task_steps (task, depth, id);
CREATE INDEX task_steps_by_arrival ON task_steps (task, pos) WHERE NOT is_note;
CREATE TABLE task_heads (  -- steps that no other is based on
    task BLOB NOT NULL, id BLOB NOT NULL, team BLOB NOT NULL, PRIMARY KEY (task, id)
) WITHOUT ROWID;
CREATE TABLE tasks (
    id BLOB PRIMARY KEY, team BLOB NOT NULL, hlc INTEGER NOT NULL, state TEXT NOT NULL,
    priority INTEGER NOT NULL, audience TEXT NOT NULL,
    claim BLOB, seat TEXT, node BLOB,  -- the holder, or the last one if it handed over or ended
    generation INTEGER, waiting_on INTEGER NOT NULL, folded BLOB NOT NULL,
    moved_ms INTEGER NOT NULL  -- when it came into its state
);
CREATE INDEX tasks_in_order ON tasks (team, state, priority, hlc, id, waiting_on);
CREATE INDEX tasks_by_move ON tasks (team, state, moved_ms, id, waiting_on);
CREATE INDEX tasks_open_first ON tasks (team, state IN ('done', 'cancelled'), priority, hlc, id);
CREATE INDEX tasks_to_claim ON tasks (team, audience, priority, hlc, id)
    WHERE state IN ('ready', 'handed_over') AND waiting_on = 0;
CREATE INDEX tasks_by_audience ON tasks (team, audience) WHERE state NOT IN ('done', 'cancelled');
CREATE INDEX tasks_by_holder ON tasks (team, node, seat) WHERE node IS NOT NULL;
CREATE INDEX tasks_held ON tasks (team, node, seat, generation) WHERE claim IS NOT NULL;
CREATE INDEX tasks_of_agents ON tasks (team, node, generation) WHERE generation IS NOT NULL;
CREATE TABLE task_asks (  -- each adding and removing of a dependency
    task BLOB NOT NULL, after BLOB NOT NULL, adds INTEGER NOT NULL,
    depth INTEGER NOT NULL, step BLOB NOT NULL, team BLOB NOT NULL,
    PRIMARY KEY (task, after, adds, depth, step)
) WITHOUT ROWID;
CREATE TABLE task_edges (
    task BLOB NOT NULL, after BLOB NOT NULL, team BLOB NOT NULL,
    step BLOB NOT NULL, counts INTEGER NOT NULL, PRIMARY KEY (task, after)
) WITHOUT ROWID;
CREATE INDEX task_edges_back ON task_edges (after);
CREATE INDEX task_edges_dropped ON task_edges (team) WHERE NOT counts;
CREATE TABLE claims_seen (
    claim BLOB NOT NULL, node BLOB NOT NULL, team BLOB NOT NULL,
    all_but BLOB,  -- if the node speaks for the team, the joined keys of those that it leaves out
    PRIMARY KEY (claim, node)
) WITHOUT ROWID;
"""
_DEFAULT_FIELDS = TaskFields(
    description="", acceptance="", scope=(), priority=DEFAULT_PRIORITY, audience=""
)


class FoldedTask(msgspec.Struct, array_like=True):
    """This says which steps give a task its state and its fields."""

    outcome: MoveOutcome
    last: StepKey
    setters: dict[str, StepKey]
    steps: int = 0


class Task(msgspec.Struct):
    """This is a task as it stands, without its history."""

    state: State
    fields: TaskFields  # any mailbox is in the audience
    moved: TaskStep  # the step that gave it this state
    holder: TaskStep | None  # the claim in force
    handover: bytes | None
    updated_ms: int


decode_step = msgspec.msgpack.Decoder(TaskStep).decode
decode_outcome = msgspec.msgpack.Decoder(MoveOutcome).decode
decode_folded = msgspec.msgpack.Decoder(FoldedTask).decode


def distinct(node: Node, column: str, rows: str, *values: object) -> Iterator[str]:
    """One seek for each value, where SELECT DISTINCT may read every row."""
    query, found = f"SELECT min({column}) FROM {rows} AND {column} > ?", ""
    while found := node.db.value(query, *values, found):
        yield found


def load_step(node: Node, step: bytes) -> TaskStep:
    return decode_step(node.db.value("SELECT step FROM task_steps WHERE id = ?", step))


def load_folded(node: Node, task: bytes) -> FoldedTask | None:
    packed = node.db.value("SELECT folded FROM tasks WHERE id = ?", task)
    return decode_folded(packed) if packed else None


def load_task(node: Node, task: bytes) -> Task:
    folded = load_folded(node, task)
    assert folded
    return build_task(node, folded)


def build_task(node: Node, folded: FoldedTask) -> Task:
    outcome, setters = folded.outcome, dict(folded.setters)
    if outcome.assigned:
        setters["audience"] = max(outcome.assigned, setters.get("audience", outcome.assigned))
    needed = {
        outcome.holder,
        *(each for _, each in (outcome.moved, folded.last, *setters.values())),
    }
    steps = {each: load_step(node, each) for each in needed if each}
    values = {name: steps[each].change.fields.given()[name] for name, (_, each) in setters.items()}
    return Task(
        outcome.state,
        msgspec.structs.replace(_DEFAULT_FIELDS, **values),
        steps[outcome.moved[1]],
        steps[outcome.holder] if outcome.holder else None,
        outcome.handover,
        steps[folded.last[1]].at_ms,
    )

"""This module computes which tasks wait for which, with any cycle broken alike on every node."""

from relayd.store.node import Node
from relayd.tasks.fold import TaskStep


def closes_cycle(node: Node, task: bytes, after: bytes) -> bool:
    """It searches from both ends in turn, so adding to either end of a long chain is cheap."""
    queries = (
        "SELECT after FROM task_edges WHERE task = ? AND counts",
        "SELECT task FROM task_edges WHERE after = ? AND counts",
    )
    reached, frontiers = ({after}, {task}), ([after], [task])
    while all(frontiers) and task not in reached[0] and after not in reached[1]:
        for query, found, frontier in zip(queries, reached, frontiers, strict=True):
            new = set(node.db.column(query, frontier.pop())) - found
            found |= new
            frontier += new
    return task in reached[0] or after in reached[1]


def apply(node: Node, team: bytes, task: bytes, step: TaskStep) -> None:
    db, change = node.db, step.change
    for adds, ids in enumerate((change.not_after, change.after)):
        for after in ids:
            row = (task, after, adds, *step.sort_key, team)
            db.run("REPLACE INTO task_asks VALUES (?, ?, ?, ?, ?, ?)", *row)
    if not (named := {*change.after, *change.not_after}):
        return
    has_cycle = db.value("SELECT 1 FROM task_edges WHERE team = ? AND NOT counts LIMIT 1", team)
    for after in named:
        db.run("DELETE FROM task_edges WHERE task = ? AND after = ?", task, after)
        if asked := _adding_step(node, task, after):
            has_cycle = has_cycle or closes_cycle(node, task, after)
            db.run("INSERT INTO task_edges VALUES (?, ?, ?, ?, 1)", task, after, team, asked)
    if has_cycle and step.depth:  # nothing depends on a new task yet
        _break_cycles(node, team)
    _count_waiting(node, "id = ?", task)


def _adding_step(node: Node, task: bytes, after: bytes) -> bytes | None:
    """The first step that added the dependency since it was last removed."""
    asks = "FROM task_asks WHERE task = ? AND after = ? AND adds = ?"
    removed = node.db.row(
        f"SELECT depth, step {asks} ORDER BY depth DESC, step DESC LIMIT 1", task, after, False
    )
    step: bytes | None = node.db.value(
        f"SELECT step {asks} AND (depth, step) >= (?, ?) ORDER BY depth, step LIMIT 1",
        *(task, after, True, *(removed or (0, b""))),
    )
    return step


def _break_cycles(node: Node, team: bytes) -> None:
    """Dependencies that tasks were added with stand. Of later ones, the lower hash goes first."""
    db, later = node.db, "team = ? AND step != task"
    edges = db.rows(f"SELECT task, after FROM task_edges WHERE {later} ORDER BY step, after", team)
    db.run("UPDATE task_edges SET counts = (step = task) WHERE team = ?", team)
    for task, after in edges:
        if not closes_cycle(node, task, after):
            db.run("UPDATE task_edges SET counts = 1 WHERE task = ? AND after = ?", task, after)
    _count_waiting(node, f"id IN (SELECT task FROM task_edges WHERE {later})", team)


def recount_dependants(node: Node, task: bytes) -> None:
    _count_waiting(node, "id IN (SELECT task FROM task_edges WHERE after = ?)", task)


def _count_waiting(node: Node, which: str, value: bytes) -> None:
    node.db.run(
        "UPDATE tasks SET waiting_on = (SELECT count(*) FROM task_edges JOIN tasks needed"
        " ON needed.id = after WHERE task = tasks.id AND counts AND needed.state != 'done')"
        f" WHERE {which}",
        value,
    )

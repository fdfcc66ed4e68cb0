"""This module reads what the log says of a task's commits."""

import msgspec

from relayd.common.names import short_id
from relayd.common.times import rfc3339
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.tasks.diffs import Diffstat
from relayd.tasks.tables import decode_step
from relayd.tasks.work_events import BundleAnswered, WorkKind, WorkRecorded

_DELIBERATE = ("done", "handover")  # both moves and kinds of work


class Work(msgspec.Struct, frozen=True):
    """This is a record of work, with the node that made it."""

    id: bytes
    team: bytes
    author: bytes
    at_ms: int
    record: WorkRecorded


class WorkSummary(msgspec.Struct, kw_only=True):
    """This is a task's latest work as it is shown."""

    kind: WorkKind
    by: str
    node: str
    at: str
    branch: str | None
    commit: str
    base: str | None
    diffstat: Diffstat | None  # since the base
    warnings: list[str]


_decode_record = msgspec.msgpack.Decoder(WorkRecorded).decode


def task_branch(task: bytes) -> str:
    return f"relayd/task-{short_id(task)}"


def _load(node: Node, condition: str, *values: object) -> list[Work]:
    query = f"SELECT id, team, author, at_ms, record FROM task_work WHERE {condition}"
    return [
        Work(work, team, author, at_ms, _decode_record(record))
        for work, team, author, at_ms, record in node.db.rows(query, *values)
    ]


def load_work(node: Node, work: bytes) -> Work:
    return _load(node, "id = ?", work)[0]


def works_of(node: Node, task: bytes) -> list[Work]:
    """Bases come first, then work by the order of its claims. The last is the latest."""
    found = _load(node, "task = ? ORDER BY depth, number, id", task)
    sent = {each.record.claim for each in found if each.record.occasion in _DELIBERATE}
    late = [w for w in found if w.record.occasion == "checkpoint" and w.record.claim in sent]
    # A node that was restored saves a claim's folder before it learns how that claim ended.
    ended = _claims_let_go(node, task) if late else set()
    return [each for each in found if not (each in late and each.record.claim in ended)]


def _claims_let_go(node: Node, task: bytes) -> set[bytes | None]:
    steps = map(decode_step, node.db.column("SELECT step FROM task_steps WHERE task = ?", task))
    return {step.change.claim for step in steps if step.change.move in _DELIBERATE}


def latest_work(node: Node, task: bytes) -> Work | None:
    found = _load(node, "task = ? ORDER BY depth DESC, number DESC, id DESC LIMIT 1", task)
    if found and found[0].record.occasion == "checkpoint":
        found = works_of(node, task)
    return found[-1] if found else None


def find_work(node: Node, task: bytes, commit: str) -> Work | None:
    return next((w for w in reversed(works_of(node, task)) if w.record.commit == commit), None)


def recent_work(node: Node, team: bytes, author: bytes, most: int) -> list[Work]:
    return _load(node, "team = ? AND author = ? ORDER BY at_ms DESC LIMIT ?", team, author, most)


def answers_for(node: Node, work: Work) -> list[BundleAnswered]:
    query = "SELECT answer FROM bundle_answers WHERE work = ? ORDER BY rowid"
    found = node.db.column(query, work.id)
    return [msgspec.msgpack.decode(each, type=BundleAnswered) for each in found]


def work_warnings(work: Work) -> list[str]:
    record = work.record
    if record.bundle is None:
        return ["The commits stay on their machine, where relayd.sendCode is false."]
    said = {
        "Work inside submodules or nested repositories does not travel. Push it to their own"
        " remotes, and run `git submodule update --init`.": record.submodules,
        "Files in Git LFS travel as pointers only. Use `git lfs push` and `git lfs pull`"
        " for their contents.": record.lfs,
    }
    return [text for text, applies in said.items() if applies]


def summarise_work(seats: Seats, work: Work) -> WorkSummary:
    record = work.record
    return WorkSummary(
        kind=record.occasion,
        by=seats.address(record.by, work.author),
        node=seats.team.node_name(work.author),
        at=rfc3339(work.at_ms),
        branch=record.branch,
        commit=record.commit,
        base=record.base,
        diffstat=record.diffstat,
        warnings=work_warnings(work),
    )

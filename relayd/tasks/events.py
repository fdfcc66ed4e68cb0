"""This module defines task events. Each change is folded into what the tables hold of its task."""

from typing import ClassVar, Self

import msgspec

from relayd.common.names import require_canonical
from relayd.files.attachments import check_attachments, register
from relayd.seats.events import require_seat_name
from relayd.store import projections
from relayd.store.node import Node
from relayd.store.payloads import ERASED, Payload
from relayd.tasks import dependencies, tables
from relayd.tasks.fold import MoveOutcome, TaskChange, TaskStep, advance, best_outcome
from relayd.tasks.model import Handover
from relayd_auth.errors import BadInput
from relayd_sync.storage.events import Hash
from relayd_sync.storage.log import LogEntry


class TaskChanged(Payload):
    """With no task this event adds one, whose id is the event's."""

    kind: ClassVar[str] = "task.change"
    change: TaskChange
    task: Hash | None = None

    def cites(self) -> tuple[bytes, ...]:
        return (*filter(None, [self.task]), *self.change.basis, *self.change.after)

    def check(self) -> None:
        change = self.change
        require_seat_name(change.by)
        check_attachments(change.attachments)
        if change.fields.audience:
            require_canonical(change.fields.audience.removeprefix("@"), "assignee")
        if change.fields.mailbox:
            require_seat_name(change.fields.mailbox[0])
        if self.task is None and change.fields.title is None:
            raise BadInput("The task has no title.")

    def without_text(self) -> Self | None:
        """The step keeps its effect on the task."""
        change = self.change
        if not (change.note or change.handover or change.attachments):
            return None
        handover = change.handover and Handover(state=ERASED, next_action=ERASED)
        note = change.note and ERASED
        change = msgspec.structs.replace(
            change, note=note, handover=handover, attachments=(), files_to=()
        )
        return type(self)(change, self.task)

    def apply(self, node: Node, entry: LogEntry) -> None:
        db, task, change = node.db, self.task or entry.id, self.change
        folded = tables.load_folded(node, task)
        if self.task and not folded:  # it is no task, or one that does not count
            return
        query = "SELECT depth, outcome FROM task_steps WHERE id = ? AND task = ?"
        # A basis that a removal has voided leaves the task's first step to go on from.
        basis = [row for each in change.basis if (row := db.row(query, each, task))]
        basis = basis or db.rows(query, task, task)
        depth = 1 + max((each for each, _ in basis), default=-1)
        step = TaskStep(entry.id, entry.event.author, entry.event.wall_ms, depth, change)
        seen = [tables.decode_outcome(packed) for _, packed in basis] or [
            MoveOutcome(step.sort_key)
        ]
        outcome = advance(best_outcome(*seen), step)
        _write_step(node, entry, task, step, outcome)
        register(node, entry, change.attachments, change.files_to)
        if change.restates and folded:
            return
        folded = folded or tables.FoldedTask(outcome, step.sort_key, {})
        folded.steps += 1
        was_done = folded.outcome.state == "done"
        folded.outcome, folded.last = (
            best_outcome(folded.outcome, outcome),
            max(folded.last, step.sort_key),
        )
        for name in change.fields.given() if step.is_edit else ():
            folded.setters[name] = max(step.sort_key, folded.setters.get(name, step.sort_key))
        _write_task(node, entry, task, folded)
        if step.is_edit:
            dependencies.apply(node, entry.team, task, step)
        if was_done != (folded.outcome.state == "done"):
            dependencies.recount_dependants(node, task)


def erase_step(node: Node, stub: LogEntry) -> None:
    packed = node.db.value("SELECT step FROM task_steps WHERE id = ?", stub.id)
    if packed and isinstance(payload := projections.read_payload(stub.event), TaskChanged):
        step = msgspec.msgpack.decode(packed, type=TaskStep)
        erased = msgspec.msgpack.encode(msgspec.structs.replace(step, change=payload.change))
        node.db.run("UPDATE task_steps SET step = ? WHERE id = ?", erased, stub.id)


def _write_step(
    node: Node, entry: LogEntry, task: bytes, step: TaskStep, outcome: MoveOutcome
) -> None:
    db, change = node.db, step.change
    is_note = not (change.move or change.fields.given())
    db.run(
        "INSERT INTO task_steps VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)",
        *(entry.pos, step.id, task, entry.team, step.depth, is_note),
        *map(msgspec.msgpack.encode, (outcome, step)),
        step.at_ms,
    )
    for each in change.basis:
        db.run("DELETE FROM task_heads WHERE task = ? AND id = ?", task, each)
    db.run("INSERT INTO task_heads VALUES (?, ?, ?)", task, step.id, entry.team)


def _write_task(node: Node, entry: LogEntry, task_id: bytes, folded: tables.FoldedTask) -> None:
    task = tables.build_task(node, folded)
    holder = task.holder
    last = holder or (task.moved if task.moved.change.move in ("abandon", "handover") else None)
    generation = holder and holder.change.generation
    node.db.run(
        "INSERT INTO tasks VALUES (?, ?, ?, ?4, ?5, ?6, ?7, ?8, ?9, ?10, 0, ?11, ?12)"
        " ON CONFLICT DO UPDATE"
        " SET (state, priority, audience, claim, seat, node, generation, folded, moved_ms)"
        " = (?4, ?5, ?6, ?7, ?8, ?9, ?10, ?11, ?12)",
        *(task_id, entry.team, entry.event.hlc),
        *(task.state, task.fields.priority, task.fields.audience),
        *(holder and holder.id, *(last.seat if last else (None, None))),
        generation if generation and 0 < generation < 2**63 else None,  # all that SQLite takes
        msgspec.msgpack.encode(folded, order="deterministic"),
        task.moved.at_ms,
    )

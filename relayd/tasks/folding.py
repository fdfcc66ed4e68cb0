"""A task, as a pure function of the set of its changes.

Changes are taken by depth, then id. Each is deeper than all that it was based on, so the order
respects what its author had seen, and no clock has a say.
"""

from collections.abc import Iterable

import msgspec

from relayd.tasks.model import (
    DEFAULT_PRIORITY,
    HELD,
    TRANSITIONS,
    Fields,
    Handover,
    Ids,
    Move,
    State,
    Text,
)
from relayd_sync.events import Hash


class Change(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    by: str  # a seat of the author
    basis: Ids = ()  # the task's latest changes that the author had
    fields: Fields = Fields()
    after: Ids = ()
    not_after: Ids = ()
    move: Move | None = None
    claim: Hash | None = None  # the one in force when this move was made
    generation: int | None = None  # of the claimant's binding
    note: Text = ""
    handover: Handover | None = None


class Step(msgspec.Struct, frozen=True):
    id: bytes
    node: bytes
    at_ms: int
    change: Change


class Loss(msgspec.Struct, frozen=True):
    step: Step
    what: str
    to: Step


class Task(msgspec.Struct):
    state: State = "ready"
    fields: Fields = Fields(
        description="", acceptance="", scope=(), priority=DEFAULT_PRIORITY, audience=""
    )
    after: dict[bytes, Step] = {}  # each dependency, and the step that asked for it
    holder: Step | None = None  # the claim in force
    moved: Step | None = None  # the step that gave it this state
    handover: Step | None = None
    steps: list[Step] = []
    void: set[bytes] = set()  # moves that did not count
    losses: list[Loss] = []

    @property
    def heads(self) -> tuple[bytes, ...]:
        built_on = {each for step in self.steps for each in step.change.basis}
        return tuple(step.id for step in self.steps if step.id not in built_on)


def fold(steps: Iterable[Step]) -> Task:
    task = Task()
    setters: dict[str, Step] = {}
    bit: dict[bytes, int] = {}
    seen_by: dict[bytes, int] = {}  # for each step, a bit for each that its author had
    for step in steps:
        change, bit[step.id] = step.change, 1 << len(bit)
        seen = bit[step.id]
        for earlier in change.basis:
            seen |= seen_by.get(earlier, 0)
        seen_by[step.id] = seen
        task.steps.append(step)
        task.moved = task.moved or step
        if change.move and not _move(task, step, change.move):
            continue
        for name, value in msgspec.structs.asdict(change.fields).items():
            if value is not None:
                other = setters.get(name)
                if other and not seen & bit[other.id] and value != getattr(task.fields, name):
                    task.losses.append(Loss(other, f"edit of its {name}", step))
                task.fields = msgspec.structs.replace(task.fields, **{name: value})
                setters[name] = step
        for dependency in change.not_after:
            task.after.pop(dependency, None)
        task.after = dict.fromkeys(change.after, step) | task.after
    return task


def _move(task: Task, step: Step, move: Move) -> bool:
    starts, end = TRANSITIONS[move]
    holder = task.holder
    assert task.moved
    if task.state not in starts or (
        move != "cancel" and step.change.claim != (holder and holder.id)
    ):
        task.void.add(step.id)
        if task.state != end or move == "claim":
            task.losses.append(Loss(step, move, holder or task.moved))
        return False
    if (
        holder
        and end not in HELD
        and (step.node, step.change.by) != (holder.node, holder.change.by)
    ):
        task.losses.append(Loss(holder, "claim", step))
    task.state, task.moved = end, step
    task.holder = step if move == "claim" else holder if end in HELD else None
    task.handover = step if step.change.handover else task.handover
    return True


def closes_cycle(edges: dict[bytes, set[bytes]], task: bytes, after: bytes) -> bool:
    reached, frontier = {after}, [after]
    while frontier:
        new = edges.get(frontier.pop(), set()) - reached
        reached |= new
        frontier += new
    return task in reached

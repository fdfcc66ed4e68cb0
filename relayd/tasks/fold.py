"""This module computes a task's state, as a pure function of the set of its changes.

A move continues from the best move that its author had seen, and ranks above it. The best move of
all gives the task its state. So one change costs the same at any length of history, and neither the
order of arrival nor a clock has a say.
"""

from typing import Annotated

import msgspec

from relayd.common.limits import MAX_RECIPIENTS
from relayd.files.attachments import Attachments, format1_note
from relayd.tasks.model import (
    CLOSED,
    HELD,
    TRANSITIONS,
    BoundedLine,
    BoundedText,
    EventIds,
    Handover,
    Move,
    State,
    TaskFields,
)
from relayd_sync.storage.events import Hash, Key

StepKey = tuple[int, bytes]  # a step's depth and id, by which a task's steps are ordered


class TaskChange(msgspec.Struct, frozen=True, kw_only=True, omit_defaults=True):
    by: str  # a seat of the author
    basis: EventIds = ()  # the task's latest changes that the author had
    fields: TaskFields = TaskFields()
    after: EventIds = ()
    not_after: EventIds = ()
    move: Move | None = None
    claim: Hash | None = None  # the one in force when this move was made
    generation: int | None = None  # of the claimant's binding
    note: BoundedText = ""
    handover: Handover | None = None
    restates: bool = False  # it is only for nodes of format 1; see format1_compat.py
    tells: bool = False  # its node tells the task's leads; see leads.py
    gathers: bool = False  # its node says who has seen the claim; see confirming.py
    spawner: tuple[BoundedLine, Key] | None = None  # the seat that spawned the author's agent
    attachments: Attachments = ()
    files_to: Annotated[tuple[Key, ...], msgspec.Meta(max_length=MAX_RECIPIENTS)] = ()

    @property
    def text(self) -> str:
        """The note, without the lines that name its files for format 1."""
        return self.note.removesuffix(format1_note(self.attachments))


class TaskStep(msgspec.Struct, frozen=True):
    """A step is a change, with who made it and when. It is deeper than all that it was based on."""

    id: bytes
    node: bytes
    at_ms: int
    depth: int
    change: TaskChange

    @property
    def sort_key(self) -> StepKey:
        return self.depth, self.id

    @property
    def seat(self) -> tuple[str, bytes]:
        return self.change.by, self.node

    @property
    def is_edit(self) -> bool:
        """The fields of a move count only if the move does, except in a task's first step."""
        return not (self.change.move and self.depth)


class MoveRank(msgspec.Struct, frozen=True, order=True, array_like=True):
    """A rank counts what a line of moves has done, the weightiest first. None ever goes down."""

    done: int = 0  # into that state or out of it, so a reopening beats what it undoes
    cancelled: int = 0  # likewise
    handovers: int = 0
    blocks: int = 0
    moves: int = 0


class MoveOutcome(msgspec.Struct, frozen=True, array_like=True):
    """An outcome says where a line of moves has led. Steps are named by their ids."""

    moved: StepKey  # its last move
    state: State = "ready"
    rank: MoveRank = MoveRank()
    previous: bytes | None = None  # the move that the last one continued from
    holder: bytes | None = None
    handover: bytes | None = None
    assigned: StepKey | None = None  # the last of its moves that set the audience


def best_outcome(*outcomes: MoveOutcome) -> MoveOutcome:
    """Of equal ranks, the first in the task's order."""
    return max(sorted(outcomes, key=lambda each: each.moved), key=lambda each: each.rank)


def advance(before: MoveOutcome, step: TaskStep) -> MoveOutcome:
    """An open task takes any move, since a node of format 1 may have seen another rival win."""
    change, move = step.change, step.change.move
    if move is None or change.restates:
        return before
    if (
        before.state in CLOSED
        and move != "reopen"
        and (before.state, move) != ("cancelled", "done")
    ):
        return before
    state, rank = TRANSITIONS[move][1], before.rank
    keeps_holder = move != "claim" and before.holder and change.claim == before.holder
    return MoveOutcome(
        step.sort_key,
        state,
        MoveRank(
            rank.done + ("done" in (before.state, state)),
            rank.cancelled + ("cancelled" in (before.state, state)),
            rank.handovers + (move == "handover"),
            rank.blocks + (move == "block"),
            rank.moves + 1,
        ),
        before.moved[1],
        (before.holder if keeps_holder else step.id) if state in HELD else None,
        step.id if change.handover else before.handover,
        before.assigned if change.fields.audience is None else step.sort_key,
    )

"""This module lists a task's steps, and says which of them lost to others."""

from collections.abc import Iterator

import msgspec

from relayd.store.node import Node
from relayd.tasks.fold import MoveOutcome, TaskStep
from relayd.tasks.model import CLOSED, TRANSITIONS, State
from relayd.tasks.tables import decode_outcome, decode_step, load_folded, load_step


class LostChange(msgspec.Struct, frozen=True):
    step: TaskStep
    what: str
    to: TaskStep


def _closing_key(state: State, outcome: MoveOutcome) -> tuple[State, int, int]:
    """It is equal for moves that closed the task alike, with no reopening between them."""
    return state, outcome.rank.done, 0 if state == "done" else outcome.rank.cancelled


class TaskHistory:
    """A history holds a task's steps in order, or with `last` only so many of the latest."""

    def __init__(self, node: Node, task: bytes, last: int = 0) -> None:
        folded = load_folded(node, task)
        assert folded
        rows = node.db.rows(
            "SELECT step, outcome FROM task_steps WHERE task = ?"
            " ORDER BY depth DESC, id DESC LIMIT ?",
            *(task, last or -1),
        )[::-1]
        self.stored = [decode_step(step) for step, _ in rows]
        self.steps = [step for step in self.stored if step.id == task or not step.change.restates]
        self.earlier = folded.steps - len(self.steps)
        self._by_id = {step.id: step for step in self.stored}
        self._outcomes: dict[bytes, MoveOutcome] = {
            step.id: decode_outcome(outcome)
            for step, (_, outcome) in zip(self.stored, rows, strict=True)
            if step.change.move
        }
        self._outcome = folded.outcome
        self._winner = load_step(node, self._outcome.holder or self._outcome.moved[1])
        self._winning_moves: dict[bytes, MoveOutcome] = {}  # the moves that led to the task's state
        move: bytes | None = self._outcome.moved[1]
        while move and move in self._outcomes and move not in self._winning_moves:
            self._winning_moves[move] = self._outcomes[move]
            move = self._winning_moves[move].previous

    def counts(self, step: TaskStep) -> bool:
        return step.is_edit or step.id in self._winning_moves

    def losses(self) -> Iterator[LostChange]:
        yield from self._lost_moves()
        yield from self._lost_edits()

    def _lost_moves(self) -> Iterator[LostChange]:
        closings = {
            _closing_key(each.state, each)
            for each in (self._outcome, *self._winning_moves.values())
        }
        for step in self.steps:
            if (move := step.change.move) is None:
                continue
            outcome, end = self._outcomes[step.id], TRANSITIONS[move][1]
            if not self.counts(step):
                # Nothing is lost by letting go, or by doing what another did too.
                is_same = (end in CLOSED and _closing_key(end, outcome) in closings) or (
                    move not in ("claim", "handover") and end == self._outcome.state
                )
                if not is_same and move not in ("abandon", "release"):
                    yield LostChange(step, move, self._winner)
                continue
            before = self._outcomes.get(outcome.previous or b"")
            claim = self._by_id.get(before.holder or b"") if before else None
            if claim and outcome.holder != claim.id and claim.seat != step.seat:
                yield LostChange(claim, "claim", step)

    def _lost_edits(self) -> Iterator[LostChange]:
        setters: dict[str, tuple[TaskStep, object]] = {}
        bit: dict[bytes, int] = {}
        seen_by: dict[bytes, int] = {}  # for each step, a bit for each edit that its author had
        for step in self.stored:
            given = step.change.fields.given() if self.counts(step) else {}
            seen = 0
            if given:
                seen = bit[step.id] = 1 << len(bit)
            for earlier in step.change.basis:
                seen |= seen_by.get(earlier, 0)
            seen_by[step.id] = seen
            for name, value in given.items():
                other, before = setters.get(name, (step, value))
                if value != before and not seen & bit[other.id]:
                    yield LostChange(other, f"edit of its {name}", step)
                setters[name] = step, value

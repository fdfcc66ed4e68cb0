"""This module brings nodes of format 1 to the same state of a task.

They let the first of rival moves win, so a late claim can undo a finished task there. The result is
then said again in moves that they accept, and that later formats pass over.
"""

from collections.abc import Iterable

from relayd.common.names import short_id
from relayd.mail.system_mail import send_system_mail
from relayd.seats.directory import Seats
from relayd.tasks.fold import TaskStep
from relayd.tasks.history import TaskHistory
from relayd.tasks.model import HELD, TRANSITIONS, Move, State, TaskFields
from relayd.tasks.tables import load_step, load_task
from relayd.tasks.updates import record_change, system_actor

_TO_READY: dict[State, tuple[Move, ...]] = {
    "backlog": ("ready",),
    "ready": (),
    "active": ("release",),
    "blocked": ("release",),
    "handed_over": ("shelve", "ready"),
    "done": ("reopen",),
    "cancelled": ("reopen",),
}


def format1_state(steps: Iterable[TaskStep]) -> tuple[State, bytes | None]:
    """The state, and the claim in force."""
    state: State = "ready"
    claim = None
    for step in steps:
        move = step.change.move
        if (
            move
            and state in TRANSITIONS[move][0]
            and (move == "cancel" or step.change.claim == claim)
        ):
            state = TRANSITIONS[move][1]
            claim = step.id if move == "claim" else claim if state in HELD else None
    return state, claim


def _moves(state: State, goal: State) -> tuple[Move, ...]:
    """Only a holder hands over, so a task that has none gets no nearer to that than ready."""
    for way, start in (((), state), (_TO_READY[state], "ready")):
        for move, (starts, end) in TRANSITIONS.items():
            if start in starts and end == goal:
                return *way, move
    return _TO_READY[state]


def restate(seats: Seats, task_id: bytes, history: TaskHistory) -> None:
    """A claim is left alone, since it would be another claim if it were made again."""
    node = seats.team.node
    task, (state, claim) = load_task(node, task_id), format1_state(history.stored)
    if task.state == state or task.state in HELD:
        return
    for move in _moves(state, task.state):
        parts = {}
        if move == "handover" and task.handover:
            made = load_step(node, task.handover).change
            parts = {"handover": made.handover, "fields": TaskFields(audience=made.fields.audience)}
        record_change(system_actor(seats), task_id, move=move, claim=claim, restates=True, **parts)
        claim = None


def reassure_winner(seats: Seats, task_id: bytes, history: TaskHistory, winner: TaskStep) -> None:
    """A node of format 1 has told its seat that its finished work lost to a move of this node."""
    is_old_done = winner.change.move == "done" and not winner.change.tells
    seat, key = seats.get(*winner.seat), f"task {winner.id.hex()} stands"
    if is_old_done and seat and format1_state(history.steps)[0] != "done":
        subject = f"Your done on the task {short_id(task_id)} stands"
        body = f"{subject}. Your node runs an older relayd, and may have said that it does not.\n"
        send_system_mail(seats.team, seat, subject, body, key)

"""This module sends a task's code to the team when its holder lets go of it, or ends.

A holder's own move sends the commits first, so that no successor can start without them. The end
of an agent is found in the log afterwards, and so also by a daemon that was down at the time.
"""

from typing import TYPE_CHECKING

from relayd.common.locks import locked
from relayd.common.names import short_id
from relayd.common.text import one_line
from relayd.seats import bindings
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.tasks.carrying import send_commit
from relayd.tasks.checkouts import is_of_task, own_checkout
from relayd.tasks.checkpoints import checkpoint, left_out
from relayd.tasks.fold import TaskStep
from relayd.tasks.own_node import in_thread
from relayd.tasks.repositories import before_rebase, is_ancestor, resolve
from relayd.tasks.tables import decode_step
from relayd.tasks.updates import record_change, system_actor
from relayd.tasks.work import Work, latest_work, works_of
from relayd.tasks.work_events import WorkKind
from relayd.teams.directory import team_by_id
from relayd_auth.errors import RelaydError

if TYPE_CHECKING:
    from relayd.daemon.runtime import Runtime

_CURSOR = "work_saved_after"  # a setting: the position of the last step looked at
_BATCH = 100


def _ended_claims(node: Node) -> tuple[int, int, list[tuple[bytes, bytes, TaskStep, TaskStep]]]:
    """How many steps were looked at, the position of the last, and each that ended a claim here."""
    last, ended = node.setting(_CURSOR, int, 0), []
    query = "SELECT pos, team, task, step FROM task_steps WHERE pos > ? ORDER BY pos LIMIT ?"
    rows = node.db.rows(query, last, _BATCH)
    for _, team, task, packed in rows:
        step = decode_step(packed)
        if step.change.move in ("abandon", "release", "handover", "done"):
            query = "SELECT step FROM task_steps WHERE id = ?"
            for claim in map(decode_step, node.db.column(query, step.change.claim)):
                # What format 1 logged is long past, and its folder holds other work by now.
                if claim.node == node.me and (claim.change.tells or step.change.tells):
                    ended.append((team, task, claim, step))
    return len(rows), rows[-1][0] if rows else last, ended


def _is_due(node: Node) -> bool:
    count, _, ended = _ended_claims(node)
    return bool(ended) or count == _BATCH  # the cursor alone is not worth a write for each step


def save_ended_work(node: Node) -> None:
    """When this returns, what every ended claim of this node left behind is in the log."""
    while _is_due(node):
        with locked(node.home / "checkpoints.lock"):
            _, last, ended = _ended_claims(node)
            for team, task, claim, step in ended:
                if node.me in team_by_id(node, team).members:
                    _save_or_note(node, team, task, claim, step)
            with node.transaction():
                node.set_setting(_CURSOR, last)


def _save_or_note(node: Node, team: bytes, task: bytes, claim: TaskStep, step: TaskStep) -> None:
    try:
        _save(node, team, task, claim, step)
    except RelaydError as error:
        note = (
            f"The work of {claim.change.by} on {short_id(task)} could not be sent, and is still "
            f"in its folder. {error.cause[:1000]} {error.next_step}"
        )
        record_change(system_actor(Seats(team_by_id(node, team))), task, note=note)


def _save(node: Node, team: bytes, task: bytes, claim: TaskStep, step: TaskStep) -> None:
    has_ended = step.change.move == "abandon"
    if not has_ended and any(each.record.claim == claim.id for each in works_of(node, task)):
        return
    agent = bindings.by_generation(node, claim.change.generation or 0)
    folder = agent.folder if agent else None
    if checkout := own_checkout(node, task, folder):
        with_uncommitted = has_ended
    elif has_ended and agent and folder and is_of_task(node, team, task, folder):
        latest = latest_work(node, task)
        if latest and latest.record.occasion != "base" and not _builds_on(folder, latest):
            return  # The agent never took the task's work up, so its folder has something else.
        # Where a person started the agent, the uncommitted changes may be that person's.
        checkout, with_uncommitted = folder, bool(agent.spawned_by)
    else:
        return
    commit = before_rebase(checkout)
    if commit is None and with_uncommitted:
        commit = checkpoint(checkout)
        if missing := left_out(checkout, commit):
            note = (
                f"The checkpoint of {claim.change.by} lacks what Git could not add, which is still "
                f"in its folder: {one_line(', '.join(missing))[:1000]}"
            )
            record_change(system_actor(Seats(team_by_id(node, team))), task, note=note)
    if commit := commit or resolve(checkout, "HEAD"):
        move = step.change.move
        kind: WorkKind = move if move == "done" or move == "handover" else "checkpoint"
        send_commit(node, team, task, checkout, commit, kind, claim.change.by, claim.id)


def _builds_on(folder: str, work: Work) -> bool:
    """A checkpoint that was made in this folder is on no branch, but its parent is."""
    record = work.record
    start = f"{record.commit}^" if record.occasion == "checkpoint" else record.commit
    earlier = resolve(folder, start)
    return bool(earlier and is_ancestor(folder, earlier, "HEAD"))


def start_saving_work(runtime: "Runtime") -> None:
    async def step() -> None:
        if await runtime.store.read(_is_due):
            await in_thread(runtime.home, save_ended_work)

    runtime.jobs.start("saving the work of tasks", step, on=runtime.store.changed, gather_s=0.2)

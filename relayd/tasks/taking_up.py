"""This module brings a task's latest work, or else its base, to the machine of its next agent."""

import os
import re

from relayd.common.names import short_id
from relayd.seats.caller import Actor
from relayd.store.node import Node
from relayd.store.waiting import changes
from relayd.tasks import worktrees
from relayd.tasks.checkouts import callers_checkout, is_checkout
from relayd.tasks.repositories import has_commit, is_ancestor, known_commits, resolve, tips
from relayd.tasks.saving_work import save_ended_work
from relayd.tasks.tables import decode_step
from relayd.tasks.task_branches import TaskBranch
from relayd.tasks.views import Detail
from relayd.tasks.work import Work, find_work, latest_work, work_warnings, works_of
from relayd.tasks.work_receiving import obtain
from relayd_auth.errors import BadInput, RelaydError

_RECORD_WAIT_S = 10.0
_CLAIM_WAIT_S = 15.0  # with the waits before it, within the 60 s that MCP clients commonly allow
_RECENT_STEPS = 20
_RECENT_MS = 600_000


def _is_checkpoint_due(node: Node, task: bytes) -> bool:
    """Another node logs its agent's end at once, and the checkpoint only when Git has made it."""
    query = "SELECT step FROM task_steps WHERE task = ? ORDER BY depth DESC, id DESC LIMIT ?"
    for step in map(decode_step, node.db.column(query, task, _RECENT_STEPS)):
        if step.node == node.me and step.change.move in (None, "claim"):
            continue
        is_end = step.change.move == "abandon" and step.change.tells and step.node != node.me
        works = works_of(node, task) if is_end and node.now_ms() - step.at_ms < _RECENT_MS else []
        return bool(works) and all(each.record.claim != step.change.claim for each in works)
    return False


def _await_latest(node: Node, task: bytes, remarks: list[str]) -> Work | None:
    """A base is no work."""
    save_ended_work(node)
    if all(_is_checkpoint_due(node, task) for _ in changes(node, _RECORD_WAIT_S)):
        remarks.append("no checkpoint has come from the task's last agent")
    latest = latest_work(node, task)
    return latest if latest and latest.record.occasion != "base" else None


def prepare_worktree(
    node: Node, project: str, task: bytes, base: str | None, timeout: float
) -> tuple[str, list[str]]:
    """Return the project's folder in the task's worktree, and what to tell whoever asked."""
    no_commit = BadInput(
        f"{project} is not a Git repository with a commit.", "Leave out --worktree."
    )
    is_empty = not is_checkout(project)  # The task's commits may be its first.
    if is_empty and not os.path.isdir(os.path.join(project, ".git")):
        raise no_commit
    remarks: list[str] = []
    named = _await_record(node, project, task, base)
    work = _await_latest(node, task, remarks)
    if work and not work.record.bundle and not has_commit(project, work.record.commit):
        remarks.append("it lacks the task's latest work, since relayd.sendCode is false there")
        work, base = None, None if named else base
    if is_empty and not (work or named):
        raise no_commit
    branch = TaskBranch(node, project, task)
    if work:
        obtain(node, work, project, timeout)
        if not branch.holds(work):
            remarks += branch.move_to(work.record.commit)
        remarks.append(f"it starts from the task's latest work, {work.record.commit[:12]}")
        remarks += work_warnings(work) if work.author != node.me else []
    elif base:
        if named:
            obtain(node, named, project, timeout)
            remarks += work_warnings(named) if named.author != node.me else []
        remarks += _start_from_base(branch, project, base)
    # A hook may be a file of the commit, which another node could have written.
    is_own = all(each.author == node.me for each in works_of(node, task))
    return worktrees.make(node.home, project, task, hooks=is_own), remarks


def _await_record(node: Node, project: str, task: bytes, base: str | None) -> Work | None:
    """A request is a signal, and may overtake the record of the commit that it names."""
    if not base or not re.fullmatch("[0-9a-f]{40,64}", base):
        return None
    seconds = 1.0 if known_commits(project, [base]) else _RECORD_WAIT_S
    return next(filter(None, (find_work(node, task, base) for _ in changes(node, seconds))), None)


def _start_from_base(branch: TaskBranch, project: str, base: str) -> list[str]:
    if (commit := resolve(project, base)) is None:
        raise BadInput(f"{project} has no commit {base!r}.", "Fetch it there, or name another.")
    is_pushed = not branch.tip and tips(project, f"--glob=refs/remotes/*/{branch.name}")
    is_ahead = branch.tip and is_ancestor(project, commit, branch.tip)
    if is_pushed or (is_ahead and branch.has_own_work(commit)):
        return [f"it goes on with what {branch.name} already has there"]
    return [*branch.move_to(commit), f"it starts from {commit[:12]}"]


def with_work(actor: Actor, claimed: Detail, folder: str | None) -> Detail:
    """Every interface that has a folder passes a claim through this."""
    folder = folder or (actor.binding.folder if actor.binding else None)
    claimed.warnings += bring_work(actor.node, bytes.fromhex(claimed.id), folder)
    return claimed


def bring_work(node: Node, task: bytes, folder: str | None) -> list[str]:
    """Give a new holder the task's branch, and say where that is. Its own files are not changed."""
    remarks: list[str] = []
    try:
        if (work := _await_latest(node, task, remarks)) is not None:
            remarks.append(_bring(node, work, folder, remarks))
    except RelaydError as error:
        remarks.append(f"the work so far is not in your folder. {error.cause} {error.next_step}")
    return [f"{each[0].upper()}{each[1:].removesuffix('.')}." for each in remarks]


def _bring(node: Node, work: Work, folder: str | None, remarks: list[str]) -> str:
    task, commit = work.record.task, work.record.commit
    fetch = f"`relayd task fetch {short_id(task)}`"
    if not (project := folder and callers_checkout(node, work.team, folder)):
        return f"there is work on this task already: run {fetch} in a clone, and go on from it"
    obtain(node, work, project, _CLAIM_WAIT_S)
    branch = TaskBranch(node, project, task)
    if not branch.holds(work):
        remarks += branch.move_to(commit)
    if place := branch.worktree or branch.foreign_checkout:
        return f"the work so far is in {place}: go on there, or `git merge {commit[:12]}`"
    return f"the work so far is on a branch in {project}: start with `git switch {branch.name}`"

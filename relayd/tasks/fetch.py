"""This module makes a branch of a task's latest work in the caller's clone."""

import msgspec

from relayd.common.names import short_id
from relayd.seats.caller import Caller
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.tasks import repositories
from relayd.tasks.git import quiet_git
from relayd.tasks.requests import TaskFetchRequest
from relayd.tasks.team_lookup import team_of_task
from relayd.tasks.views import locate
from relayd.tasks.work import Work, WorkSummary, latest_work, summarise_work, task_branch, works_of
from relayd.tasks.work_receiving import obtain
from relayd_auth.errors import BadInput, NotFound, Refused


class FetchedWork(msgspec.Struct, kw_only=True):
    task: str
    branch: str
    commit: str
    changed: bool  # whether the branch was made or moved
    work: WorkSummary
    warnings: list[str]

    def __str__(self) -> str:
        stat = f" ({self.work.diffstat})" if self.work.diffstat else ""
        verb = "is now at" if self.changed else "already has"
        return f"The branch {self.branch} {verb} {self.commit[:12]}{stat}. Nothing was merged."


def fetch(node: Node, caller: Caller, prefix: str, request: TaskFetchRequest) -> FetchedWork:
    """It needs no seat, and works in the caller's folder."""
    team = team_of_task(node, caller, prefix)
    task, _ = locate(node, prefix, team.id)
    if not (work := latest_work(node, task)):
        raise NotFound(
            f"No commits are recorded for task {short_id(task)} on this node.",
            "They come with `task done` or `task handover` in a repository, from relayd 0.2 on.",
        )
    if not (folder := caller.cwd):
        raise BadInput("Your folder is not known.", "Run `relayd task fetch` in a clone.")
    obtain(node, work, folder, request.timeout)
    changed, shown = _move_branch(node, folder, work), summarise_work(Seats(team), work)
    return FetchedWork(
        task=task.hex(),
        branch=task_branch(task),
        commit=shown.commit,
        changed=changed,
        work=shown,
        warnings=[*shown.warnings, *_unrelated_warning(folder, shown.commit)],
    )


def _unrelated_warning(folder: str, commit: str) -> list[str]:
    """A shallow clone cannot tell beforehand whether it is of the same project."""
    head = repositories.resolve(folder, "HEAD")
    if head is None or repositories.merge_base(folder, commit, head):
        return []
    return ["It shares no commit with HEAD: this clone is shallow, or of a different repository."]


def _move_branch(node: Node, folder: str, work: Work) -> bool:
    """No commit of the user's own is dropped, and no checked-out branch moves under its files."""
    task, commit = work.record.task, work.record.commit
    branch = task_branch(task)
    now = repositories.resolve(folder, f"refs/heads/{branch}")
    recorded = repositories.known_commits(folder, (w.record.commit for w in works_of(node, task)))
    is_own = now is not None and repositories.merge_base(folder, now, *recorded) != now
    if now == commit or (now and is_own and repositories.is_ancestor(folder, commit, now)):
        return False
    if place := repositories.checked_out_in(folder, branch):
        raise Refused(
            f"Commit {commit[:12]} is here, but {branch} is checked out in {place}, so it stays.",
            f"Run `git merge {commit[:12]}` there, or `git branch NAME {commit[:12]}` anywhere.",
        )
    if is_own:
        raise Refused(
            f"Commit {commit[:12]} is here, but {branch} has commits of its own, so it stays.",
            f"Run `git merge {commit[:12]}` on it, or rename it and fetch again.",
        )
    reason = ("-m", "relayd task fetch")
    quiet_git(folder, "update-ref", *reason, f"refs/heads/{branch}", commit, now or "")
    return True

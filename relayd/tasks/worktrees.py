"""A Git worktree and branch for each task, kept in the home."""

import os
from collections.abc import Iterator

import msgspec

from relayd.home import Home
from relayd.names import short_id
from relayd.node import Node
from relayd.seats import bindings
from relayd.tasks.git import git
from relayd_auth.errors import BadInput, NotFound, Refused, RelaydError


class Worktree(msgspec.Struct):
    task: str
    path: str
    branch: str | None
    keeps: str | None  # why it cannot be removed now


def make(home: Home, project: str, task: bytes) -> str:
    """Return the project's folder in it. A task's next agent finds what the last one left."""
    try:
        git(project, "rev-parse", "--verify", "HEAD")
    except RelaydError:
        raise BadInput(
            f"{project} is not a Git repository with a commit.", "Leave out --worktree."
        ) from None
    top = git(project, "rev-parse", "--show-toplevel")
    inside = git(project, "rev-parse", "--show-prefix")
    path = os.path.join(home.worktrees, f"{os.path.basename(top)}-{short_id(task)}")
    if not os.path.exists(path):
        branch = f"relayd/task-{short_id(task)}"
        if f"worktree {os.path.realpath(path)}\n" in git(top, "worktree", "list", "--porcelain"):
            git(top, "worktree", "remove", path)  # its folder was deleted by hand
        # Git takes up a branch that another machine has pushed, if it was fetched.
        known = git(top, "for-each-ref", f"refs/heads/{branch}", f"refs/remotes/*/{branch}")
        git(top, "worktree", "add", *([path, branch] if known else ["-b", branch, path]))
    return os.path.normpath(os.path.join(path, inside))


def worktrees(node: Node, *, spare_ignored: bool = True) -> Iterator[Worktree]:
    folder = node.home.worktrees
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        path, task = os.path.join(folder, name), name.rpartition("-")[2]
        try:
            if not os.path.isfile(os.path.join(path, ".git")):
                raise RelaydError("it is not a Git worktree")
            branch = git(path, "branch", "--show-current") or None
            yield Worktree(task, path, branch, _reason_to_keep(node, path, branch, spare_ignored))
        except RelaydError as error:
            yield Worktree(task, path, None, error.cause)


def _reason_to_keep(node: Node, path: str, branch: str | None, spare_ignored: bool) -> str | None:
    inside = os.path.join(os.path.realpath(path), "")
    for held in bindings.in_force(node):
        if f"{held.folder}/".startswith(inside) and held.process.fate() != "dead":
            return f"the agent of {held.seat} is running in it"
    flags = ("--porcelain", "--untracked-files=normal", "--ignored", "--ignore-submodules=none")
    lines = git(path, "status", *flags).splitlines()
    if changed := [line[3:] for line in lines if not line.startswith("!!")]:
        return f"it has uncommitted work, such as {changed[0]}"
    if branch is None and not git(path, "for-each-ref", "--contains", "HEAD"):
        return "it has commits that are on no branch"
    if lines and spare_ignored:
        return f"it has files that Git ignores, such as {lines[0][3:]}; --ignored lets them go"
    return None


def remove(node: Node, task: str, *, spare_ignored: bool = True) -> Worktree:
    """Its branch always stays."""
    wanted = task.strip().lower()[:12]
    found = [
        w
        for w in worktrees(node, spare_ignored=spare_ignored)
        if wanted and w.task.startswith(wanted)
    ]
    if not found:
        raise NotFound(
            f"No task {task!r} has a worktree here.", "`relayd worktree list` shows them."
        )
    if len(found) > 1:
        raise BadInput(f"More than one worktree is for {task!r}.", "Use `git worktree remove`.")
    if found[0].keeps:
        raise Refused(f"{found[0].path} is kept: {found[0].keeps}.", "Deal with that, and retry.")
    git(found[0].path, "worktree", "remove", found[0].path)
    return found[0]


def clean(node: Node, *, spare_ignored: bool = True) -> list[Worktree]:
    """Remove those of finished tasks. Return them, with the reason on each that was kept."""
    finished = set(
        map(short_id, node.db.column("SELECT id FROM tasks WHERE state IN ('done', 'cancelled')"))
    )
    found = [each for each in worktrees(node, spare_ignored=spare_ignored) if each.task in finished]
    for each in found:
        if not each.keeps:
            git(each.path, "worktree", "remove", each.path)
    return found

"""This module keeps a Git worktree and branch for each task, in the home."""

import glob
import os
import re
from collections.abc import Callable, Iterator

import msgspec

from relayd.common.home import Home
from relayd.common.names import SHORT_ID, id_range, short_id
from relayd.seats import bindings
from relayd.store.node import Node
from relayd.system.paths import is_inside, same_path
from relayd.tasks.copied_files import excluding_unchanged_copies
from relayd.tasks.git import git
from relayd.tasks.work import task_branch
from relayd_auth.errors import BadInput, NotFound, Refused, RelaydError


class Worktree(msgspec.Struct):
    task: str
    path: str
    branch: str | None
    keeps: str | None  # why it cannot be removed now


def paths_of(home: Home, task: bytes) -> list[str]:
    return sorted(glob.glob(os.path.join(glob.escape(home.worktrees), f"*-{short_id(task)}")))


def _path_for(home: Home, top: str, task: bytes) -> str:
    return os.path.join(home.worktrees, f"{os.path.basename(top)}-{short_id(task)}")


def find(home: Home, project: str, task: bytes) -> str | None:
    """The task's worktree of that repository. Git forgets one whose folder was deleted by hand."""
    listed = git(project, "worktree", "list", "--porcelain").split("\n")
    known = [line.removeprefix("worktree ") for line in listed if line.startswith("worktree ")]
    for path in known:
        is_own = same_path(os.path.dirname(path), os.path.realpath(home.worktrees))
        if is_own and path.endswith(f"-{short_id(task)}"):
            if os.path.exists(path):
                return os.path.join(home.worktrees, os.path.basename(path))
            git(project, "worktree", "remove", path)
    return None


def make(home: Home, project: str, task: bytes, *, hooks: bool = True) -> str:
    """Return the project's folder in it. A task's next agent finds what the last one left."""
    top = git(project, "rev-parse", "--show-toplevel")
    inside = git(project, "rev-parse", "--show-prefix")
    if (path := find(home, top, task)) is None:
        path, branch = _path_for(home, top, task), task_branch(task)
        # Git takes up a branch that another machine has pushed, if it was fetched.
        known = git(top, "for-each-ref", f"refs/heads/{branch}", f"refs/remotes/*/{branch}")
        chosen = [path, branch] if known else ["-b", branch, path]
        git(top, "worktree", "add", *chosen, hooks=hooks)
    return os.path.normpath(os.path.join(path, inside))


def list_worktrees(
    node: Node, wanted: Callable[[str], bool] = lambda _: True, *, spare_ignored: bool = True
) -> Iterator[Worktree]:
    folder = node.home.worktrees
    for name in sorted(os.listdir(folder)) if os.path.isdir(folder) else ():
        path, task = os.path.join(folder, name), name.rpartition("-")[2]
        if not wanted(task):
            continue
        try:
            if not os.path.isfile(os.path.join(path, ".git")):
                raise RelaydError("it is not a Git worktree")
            branch = git(path, "branch", "--show-current") or None
            yield Worktree(task, path, branch, _reason_to_keep(node, path, branch, spare_ignored))
        except RelaydError as error:
            yield Worktree(task, path, None, error.cause)


def why_in_use(node: Node, path: str) -> str | None:
    for held in bindings.running(node):
        if held.folder and is_inside(held.folder, os.path.realpath(path)):
            return f"the agent of {bindings.seat_label(node, held)} is running in it"
    return None


def _reason_to_keep(node: Node, path: str, branch: str | None, spare_ignored: bool) -> str | None:
    """Every reason is given, since `uninstall --force` overrides them all."""
    is_locked = os.path.exists(os.path.join(git(path, "rev-parse", "--absolute-git-dir"), "locked"))
    reasons = (
        why_in_use(node, path),
        _unsaved_work(path, branch, spare_ignored),
        "it is locked; run `git worktree unlock` first" if is_locked else None,
    )
    return ", and ".join(filter(None, reasons)) or None


def _unsaved_work(path: str, branch: str | None, spare_ignored: bool) -> str | None:
    submodules = list(_submodules(path))
    ignored, copies = [], excluding_unchanged_copies(path)
    for folder in (path, *submodules):
        flags = ("--porcelain", "--untracked-files=normal", "--ignored", "--ignore-submodules=none")
        for line in git(folder, "status", *flags, *(copies if folder == path else ())).splitlines():
            name = os.path.relpath(os.path.join(folder, line[3:]), path)
            if not line.startswith("!!"):
                return f"it has uncommitted work, such as {name}"
            ignored.append(name)
    if branch is None and not git(path, "for-each-ref", "--contains", "HEAD"):
        return "it has commits that are on no branch"
    # A submodule's repository is the worktree's own, and goes with it, checked out or not.
    modules = os.path.join(git(path, "rev-parse", "--absolute-git-dir"), "modules")
    folders = {each: each for each in _repositories(modules)}
    folders |= {git(each, "rev-parse", "--absolute-git-dir"): each for each in submodules}
    for repository, folder in folders.items():
        unpushed = ("rev-list", "-1", "--exclude=refs/tags/*", "--all", "--not", "--remotes")
        if git(repository, "--git-dir=.", "--work-tree=.", *unpushed):
            return f"its submodule {os.path.basename(folder)} has commits that are not pushed"
    if ignored and spare_ignored:
        return f"it has files that Git ignores, such as {ignored[0]}; --ignored deletes them"
    return None


def _submodules(path: str) -> Iterator[str]:
    """The folders of those that are checked out, at any depth."""
    for entry in git(path, "ls-files", "--stage", "-z").split("\0"):
        folder = os.path.join(path, entry.partition("\t")[2])
        if entry.startswith("160000 ") and os.path.exists(os.path.join(folder, ".git")):
            yield folder
            yield from _submodules(folder)


def _repositories(modules: str) -> Iterator[str]:
    for folder, inner, files in os.walk(modules):
        if "HEAD" in files:
            inner[:] = ["modules"] if "modules" in inner else []
            yield folder


def _remove(path: str) -> None:
    """Git removes one with submodules or copies only by force; nothing keeps it by now."""
    modules = os.path.join(git(path, "rev-parse", "--absolute-git-dir"), "modules")
    force = os.path.isdir(modules) or any(_submodules(path)) or excluding_unchanged_copies(path)
    git(path, "worktree", "remove", *["--force"] * bool(force), path)


def remove(node: Node, task: str, *, spare_ignored: bool = True) -> Worktree:
    """Its branch always stays."""
    wanted = task.strip().lower()[:12]
    found = list(
        list_worktrees(
            node, lambda t: bool(wanted) and t.startswith(wanted), spare_ignored=spare_ignored
        )
    )
    if not found:
        raise NotFound(
            f"No task {task!r} has a worktree here.", "`relayd worktree list` shows them."
        )
    if len(found) > 1:
        raise BadInput(f"More than one worktree is for {task!r}.", "Use `git worktree remove`.")
    if found[0].keeps:
        raise Refused(f"{found[0].path} is kept: {found[0].keeps}.", "Fix that, and retry.")
    _remove(found[0].path)
    return found[0]


def clean(node: Node, *, spare_ignored: bool = True) -> list[Worktree]:
    """Remove those of finished tasks. Return them, with the reason on each that was kept."""

    def is_finished(task: str) -> bool:
        query = "SELECT 1 FROM tasks WHERE id BETWEEN ? AND ? AND state IN ('done', 'cancelled')"
        is_id = re.fullmatch(f"[0-9a-f]{{{SHORT_ID}}}", task)
        return bool(is_id and node.db.value(query, *id_range(task, "task")))

    found = []
    for each in list_worktrees(node, is_finished, spare_ignored=spare_ignored):
        try:
            if not each.keeps:
                _remove(each.path)
        except RelaydError as error:
            each.keeps = error.cause
        found.append(each)
    return found

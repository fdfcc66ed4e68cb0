"""These functions find the checkout on this machine that a task's code comes from, or goes to."""

import os

from relayd.store.node import Node
from relayd.system.paths import same_path
from relayd.tasks import worktrees
from relayd.tasks.copied_files import excluding_unchanged_copies
from relayd.tasks.git import quiet_git
from relayd.tasks.repositories import checked_out_in, git_folder, known_commits, resolve
from relayd.tasks.work import task_branch, works_of
from relayd.teams.directory import enclosing_project, projects
from relayd_auth.errors import RelaydError


def is_checkout(folder: str) -> bool:
    """Whether it is in a repository that has a commit. Git itself is optional."""
    try:
        return bool(resolve(folder, "HEAD"))
    except (RelaydError, OSError):
        return False


def current_branch(folder: str) -> str | None:
    return quiet_git(folder, "branch", "--show-current") or None


def has_uncommitted(folder: str) -> bool:
    status = ("status", "--porcelain", "--untracked-files=normal", "--ignore-submodules=dirty")
    top, unlocked = quiet_git(folder, "rev-parse", "--show-toplevel"), {"GIT_OPTIONAL_LOCKS": "0"}
    return bool(quiet_git(top, *status, *excluding_unchanged_copies(top), variables=unlocked))


def _is_same_project(folder: str, root: str) -> bool:
    if same_path(git_folder(folder), git_folder(root)):
        return True
    oldest = quiet_git(root, "rev-list", "--max-parents=0", "HEAD", "--").split()
    return bool(known_commits(folder, oldest))


def _roots(node: Node, team: bytes) -> list[str]:
    return [root for root, owner in projects(node).items() if owner == team]


def callers_checkout(
    node: Node, team: bytes, folder: str | None, project: str | None = None
) -> str | None:
    """The caller's folder, unless that is foreign to the team; else the team's only project."""
    roots = _roots(node, team)
    name = os.path.basename(os.path.normpath(project or "/"))
    roots = [root for root in roots if os.path.basename(root) == name] or roots
    repositories = [root for root in roots if is_checkout(root)]
    if folder and is_checkout(folder):
        if any(_is_same_project(folder, root) for root in repositories):
            return folder
        if not roots and enclosing_project(node, folder) is None:
            return folder
    return repositories[0] if len(repositories) == 1 else None


def is_of_task(node: Node, team: bytes, task: bytes, folder: str) -> bool:
    """Code from a repository that has nothing to do with the team must never be sent to it."""
    if not is_checkout(folder):
        return False
    if (around := enclosing_project(node, folder)) and around[1] == team:
        return True
    if known_commits(folder, (each.record.commit for each in works_of(node, task))):
        return True
    return any(is_checkout(root) and _is_same_project(folder, root) for root in _roots(node, team))


def own_checkout(node: Node, task: bytes, folder: str | None) -> str | None:
    """The one that serves this task alone: where its branch is checked out, or its worktree."""
    if (
        folder
        and is_checkout(folder)
        and (path := checked_out_in(folder, task_branch(task)))
        and is_checkout(path)
    ):
        return path
    return next(filter(is_checkout, worktrees.paths_of(node.home, task)), None)

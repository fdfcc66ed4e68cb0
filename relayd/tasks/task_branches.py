"""This module puts a task's branch here on a commit, and sets aside what would be lost."""

import os

from relayd.common.names import short_id
from relayd.store.node import Node
from relayd.system.paths import is_inside
from relayd.tasks import worktrees
from relayd.tasks.checkouts import has_uncommitted
from relayd.tasks.checkpoints import checkpoint
from relayd.tasks.copied_files import without_copies
from relayd.tasks.git import quiet_git
from relayd.tasks.repositories import (
    before_rebase,
    checked_out_in,
    is_ancestor,
    known_commits,
    resolve,
)
from relayd.tasks.work import Work, task_branch, works_of
from relayd_auth.errors import Refused


class TaskBranch:
    """This is a task's branch in one repository, with the worktree that relayd made for it."""

    def __init__(self, node: Node, project: str, task: bytes) -> None:
        self._node, self._project, self._task = node, project, task
        self.name = task_branch(task)
        self.tip = resolve(project, f"refs/heads/{self.name}")
        self.worktree = worktrees.find(node.home, project, task)
        place, own = checked_out_in(project, self.name), os.path.realpath(node.home.worktrees)
        # A checkout that is not relayd's is a person's, and is never changed.
        self.foreign_checkout = None if is_inside(os.path.realpath(place or own), own) else place

    def holds(self, work: Work) -> bool:
        """Whether an agent that goes on here has all of that work."""
        commit, folder = work.record.commit, self.worktree or self.foreign_checkout
        head = resolve(self.worktree, "HEAD") if self.worktree else self.tip
        if head is None:
            return False
        is_source = work.author == self._node.me and work.record.branch in (self.name, None)
        if folder and is_source and has_uncommitted(folder) and self._was_made_from(commit, head):
            return True
        return bool(known_commits(self._project, [commit])) and is_ancestor(
            self._project, commit, without_copies(folder or self._project, head)
        )

    def _was_made_from(self, commit: str, head: str) -> bool:
        """A checkpoint's changes are still in the folder, uncommitted, as its agent left them."""
        parent = resolve(self._project, f"{commit}^")
        sent = without_copies(self.worktree or self._project, head)
        return bool(parent and is_ancestor(self._project, parent, sent))

    def has_own_work(self, base: str) -> bool:
        """Whether it holds more than this base, or an earlier one."""
        left = self._left()
        return any(not self._is_recorded(each, base) for each in left)

    def move_to(self, commit: str) -> list[str]:
        """Return a remark on each thing that was set aside."""
        project, path, remarks = self._project, self.worktree, []
        if self.foreign_checkout:
            raise Refused(
                f"The branch {self.name} is checked out in {self.foreign_checkout}.",
                f"Run `git merge {commit[:12]}` there, or switch that to another branch.",
            )
        if path and (why := worktrees.why_in_use(self._node, path)):
            raise Refused(f"The worktree {path} is out of date, but {why}.", "Stop that first.")
        left = self._left()
        for old in left:
            if not self._is_recorded(old, commit):
                aside = f"relayd/kept-{short_id(self._task)}-{old[:8]}"
                quiet_git(project, "update-ref", f"refs/heads/{aside}", old)
                remarks.append(f"other work that was here is kept on the branch {aside}")
        if path:
            if before_rebase(path):
                quiet_git(path, "rebase", "--quit")
            quiet_git(path, "read-tree", left[0])  # Git then also removes what was untracked.
            quiet_git(path, "checkout", "--force", "-B", self.name, commit, "--")
        else:
            quiet_git(project, "update-ref", f"refs/heads/{self.name}", commit)
        return remarks

    def _left(self) -> list[str]:
        """The commits that hold all that is here now, the worktree's first."""
        if not (path := self.worktree):
            return [self.tip] if self.tip else []
        saved = checkpoint(path)
        apart = [self.tip] if self.tip and not is_ancestor(path, self.tip, saved) else []
        return [without_copies(path, each) for each in (saved, *apart)]

    def _is_recorded(self, old: str, commit: str) -> bool:
        project = self._project
        recorded = (each.record.commit for each in works_of(self._node, self._task))
        kept = known_commits(project, [commit, *recorded])
        if not quiet_git(project, "rev-list", "-1", old, "--not", *kept, "--"):
            return True
        # Two checkpoints of the same changes differ only in their time.
        contents = ("log", "--no-walk", "--no-show-signature", "--format=%T %P")
        return quiet_git(project, *contents, old) in quiet_git(project, *contents, *kept).split(
            "\n"
        )

"""This module saves uncommitted work as a commit, leaving the branch, index and files alone."""

import os
import shutil
import tempfile
from contextlib import suppress

from relayd.tasks.copied_files import excluding_unchanged_copies
from relayd.tasks.git import quiet_git
from relayd.tasks.repositories import resolve

_MESSAGE = "Save uncommitted work"
_IDENTITY = {
    f"GIT_{role}_{part}": value
    for role in ("AUTHOR", "COMMITTER")
    for part, value in (("NAME", "relayd"), ("EMAIL", "relayd@localhost"))
}


def checkpoint(folder: str) -> str:
    """A commit of every file that Git does not ignore. It is HEAD if nothing has changed."""
    top = quiet_git(folder, "rev-parse", "--show-toplevel")
    head, tree = resolve(top, "HEAD"), _write_tree(top)
    if head and tree == quiet_git(top, "rev-parse", f"{head}^{{tree}}"):
        return head
    parents = [part for each in (head, resolve(top, "MERGE_HEAD")) if each for part in ("-p", each)]
    commit = ("commit-tree", "--no-gpg-sign", "-m", _MESSAGE, *parents, tree)
    return quiet_git(top, *commit, variables=_IDENTITY)


def _write_tree(top: str) -> str:
    index = os.path.join(top, quiet_git(top, "rev-parse", "--git-path", "index"))
    with tempfile.TemporaryDirectory(prefix="relayd-") as scratch:
        variables = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
        # The copy keeps what a sparse checkout leaves out, and spares reading unchanged files.
        with suppress(FileNotFoundError):
            shutil.copy2(index, variables["GIT_INDEX_FILE"])
        # One unreadable file, or a nested repository with no commit, must not lose the rest.
        add = ("add", "--all", "--ignore-errors", *excluding_unchanged_copies(top))
        quiet_git(top, *add, variables=variables, accept=(0, 1))
        return quiet_git(top, "write-tree", variables=variables)


def left_out(folder: str, commit: str) -> list[str]:
    """The new paths that a checkpoint lacks, since Git could not add them."""
    top = quiet_git(folder, "rev-parse", "--show-toplevel")
    with tempfile.TemporaryDirectory(prefix="relayd-") as scratch:
        variables = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
        quiet_git(top, "read-tree", commit, variables=variables)
        listing = ("ls-files", "--others", "--exclude-standard", *excluding_unchanged_copies(top))
        return quiet_git(top, *listing, variables=variables).splitlines()

"""These functions answer questions about a Git repository, and change nothing in it."""

import os
from collections.abc import Iterable
from pathlib import Path

from relayd.tasks.git import quiet_git
from relayd_auth.errors import BadInput, RelaydError

_NO_OR_YES = (0, 1)
_OWN_REFS = ("--branches", "--remotes", "--tags", "--glob=refs/relayd")
_MAIN_LINES = [
    f"refs/{place}/{name}"
    for place in ("heads", "remotes/*")
    for name in ("HEAD", "main", "master", "trunk", "develop")
]


def git_folder(folder: str) -> str:
    """The folder that all worktrees of the repository share."""
    try:
        found = quiet_git(folder, "rev-parse", "--git-common-dir")
    except RelaydError as error:
        raise BadInput(
            f"{folder} is not in a Git repository ({error.cause}).", "Use a clone of the project."
        ) from None
    return os.path.realpath(os.path.join(folder, found))


def main_checkout(folder: str) -> str:
    """The clone that a worktree belongs to, or its Git folder if it has no checkout beside that."""
    return git_folder(folder).removesuffix("/.git")


def main_lines(folder: str, *options: str) -> list[str]:
    """The commits of the branches that work is usually merged into."""
    listing = ("for-each-ref", "--format=%(objectname)", *options)
    return quiet_git(folder, *listing, *_MAIN_LINES).split()


def before_rebase(folder: str) -> str | None:
    """The commit from which an unfinished rebase began. HEAD lacks some of its changes."""
    own = Path(quiet_git(folder, "rev-parse", "--absolute-git-dir"))
    return next((each.read_text().strip() for each in own.glob("rebase-*/orig-head")), None)


def resolve(folder: str, revision: str) -> str | None:
    verify = ("rev-parse", "--quiet", "--verify", "--end-of-options", f"{revision}^{{commit}}")
    return quiet_git(folder, *verify, accept=_NO_OR_YES) or None


def known_commits(folder: str, commits: Iterable[str]) -> list[str]:
    asked = "".join(f"{each}\n" for each in dict.fromkeys(commits))
    offline = {"GIT_NO_LAZY_FETCH": "1"}  # A partial clone would ask its remote for each.
    listed = quiet_git(folder, "cat-file", "--batch-check", stdin=asked, variables=offline)
    return [line.split()[0] for line in listed.splitlines() if line.split()[1] == "commit"]


def has_commit(folder: str, commit: str) -> bool:
    """Whether it is there with all its files and ancestors."""
    if not known_commits(folder, [commit]):
        return False
    try:
        quiet_git(folder, "rev-list", "--objects", "--quiet", commit, "--not", "--all")
    except RelaydError:
        return False
    return True


def merge_base(folder: str, commit: str, *others: str) -> str | None:
    """The newest ancestor that the commit shares with any of the others."""
    if not others:
        return None
    return quiet_git(folder, "merge-base", commit, *others, accept=_NO_OR_YES) or None


def is_ancestor(folder: str, ancestor: str, commit: str) -> bool:
    return merge_base(folder, ancestor, commit) == ancestor


def tips(folder: str, *refs: str) -> list[str]:
    """The commits of the refs that these options of rev-list select, newest first."""
    return quiet_git(folder, "rev-list", "--no-walk", *(refs or _OWN_REFS), "--").split()


def sample_history(folder: str, most: int) -> list[str]:
    """Commits that tell another repository what this one has: tips, and ever sparser ancestors."""
    history = quiet_git(folder, "rev-list", *_OWN_REFS, "--").split()
    places = sorted({int(1.2**power) - 1 for power in range(most // 3)})
    ancestors = [history[place] for place in places if place < len(history)]
    return list(dict.fromkeys([*history[-1:], *ancestors, *tips(folder)]))[:most]


def shallow_commits(folder: str) -> list[str]:
    """The commits whose parents a shallow clone has left out."""
    try:
        with open(os.path.join(git_folder(folder), "shallow")) as file:
            return file.read().split()
    except FileNotFoundError:
        return []


def root_commits(folder: str, commit: str) -> list[str]:
    """These tell one project from another. A shallow clone does not know them."""
    if shallow_commits(folder):
        return []
    return quiet_git(folder, "rev-list", "--max-parents=0", commit, "--").split()


def checked_out_in(folder: str, branch: str) -> str | None:
    """The worktree that has the branch checked out."""
    listing = ("for-each-ref", "--format=%(worktreepath)", f"refs/heads/{branch}")
    return quiet_git(folder, *listing) or None


def has_submodules(folder: str, commit: str) -> bool:
    """A nested repository is recorded in the same way, but is not in .gitmodules."""
    folders = quiet_git(folder, "ls-tree", "-r", "-d", "--full-tree", commit).split("\n")
    is_declared = bool(quiet_git(folder, "ls-tree", "--full-tree", commit, ".gitmodules"))
    return is_declared or any(each.startswith("160000 ") for each in folders)


def uses_lfs(folder: str, commit: str) -> bool:
    search = ("grep", "-l", "-F", "filter=lfs", commit, "--", ":(top,glob)**/.gitattributes")
    return bool(quiet_git(folder, *search, accept=_NO_OR_YES))

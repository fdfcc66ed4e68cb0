"""This module writes commits to a Git bundle, and reads a bundle into a repository."""

import re
from collections.abc import Iterable
from typing import IO

from relayd.common.names import short_id
from relayd.tasks.git import quiet_git
from relayd.tasks.repositories import has_commit, known_commits, shallow_commits
from relayd_auth.errors import Refused, RelaydError

_SIGNATURES = (b"# v2 git bundle\n", b"# v3 git bundle\n")
_MAX_HEADER_LINE = 1 << 16
# Many projects have these harmless flaws in their early history.
_TOLERATED = ("zeroPaddedFilemode", "badTimezone", "missingSpaceBeforeDate", "missingEmail")


def work_ref(task: bytes, commit: str) -> str:
    return f"refs/relayd/tasks/{short_id(task)}/{commit}"


def keep_commit(folder: str, task: bytes, commit: str) -> None:
    """A ref of relayd's own keeps it from Git's garbage collection."""
    quiet_git(folder, "update-ref", "--no-deref", work_ref(task, commit), commit)


def _revisions(folder: str, tip: str, held: Iterable[str]) -> str:
    # A shallow clone cannot supply what lies behind its oldest commits.
    left_out = known_commits(folder, [*held, *shallow_commits(folder)])
    return "".join(f"{line}\n" for line in (tip, *(f"^{each}" for each in left_out)))


def bundle_size(folder: str, commit: str, held: Iterable[str]) -> int:
    """About how many bytes a repository lacks if it has the `held` commits."""
    measure = ("rev-list", "--objects", "--disk-usage", "--stdin")
    return int(quiet_git(folder, *measure, stdin=_revisions(folder, commit, held)))


def write_bundle(
    folder: str, task: bytes, commit: str, held: Iterable[str], path: str
) -> list[str]:
    """Bundle a kept commit for a repository that has the `held` ones. Return those that it needs.

    If that is the commit itself, there is nothing to send and no file is written.
    """
    revisions = _revisions(folder, work_ref(task, commit), held)
    if not quiet_git(folder, "rev-list", "--max-count=1", "--stdin", stdin=revisions):
        return [commit]
    quiet_git(folder, "bundle", "create", "--quiet", path, "--stdin", stdin=revisions)
    with open(path, "rb") as file:
        return _read_header(file)


def _read_header(file: IO[bytes]) -> list[str]:
    """Return the commits that the bundle needs, and leave the file at its pack."""
    if file.readline(_MAX_HEADER_LINE) not in _SIGNATURES:
        raise RelaydError("it is not a Git bundle")
    needed = []
    while (line := file.readline(_MAX_HEADER_LINE)) not in (b"\n", b""):
        if found := re.match(rb"-([0-9a-f]{40,64})\b", line):
            needed.append(found[1].decode())
    return needed


def read_bundle(folder: str, task: bytes, commit: str, path: str) -> None:
    """Check its objects and keep the commit. The refs that the bundle names are ignored."""
    strict = "--strict=" + ",".join(f"{each}=ignore" for each in _TOLERATED)
    try:
        # `git fetch` checks the objects of a bundle only from Git 2.46 on.
        with open(path, "rb", buffering=0) as file:
            _read_header(file)
            quiet_git(folder, "index-pack", "--stdin", "--fix-thin", strict, stdin=file)
        if not has_commit(folder, commit):
            raise RelaydError("it does not hold that commit")
    except RelaydError as error:
        raise Refused(
            f"The bundle of commit {commit[:12]} was refused: {error.cause.rstrip('.')}.",
            "Have its author check the repository with `git fsck`, and send the work again.",
        ) from None
    keep_commit(folder, task, commit)

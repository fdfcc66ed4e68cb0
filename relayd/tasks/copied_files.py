"""This module records the files that were copied into a worktree, and keeps them from travelling.

The record is in the repository's Git folder, so it lasts as long as the task's branch does.
"""

import os
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from tempfile import TemporaryDirectory

import msgspec

from relayd.common.names import short_id
from relayd.tasks.git import git
from relayd_auth.errors import Refused


class CopiedFiles(msgspec.Struct):
    base: str  # the worktree's commit before the first copy, whose history has none of them
    paths: dict[bytes, str] = {}  # from the worktree's top, with the Git id of each as copied
    blobs: set[str] = set()  # the ids that give a copy away under another name


def _record_path(folder: str) -> Path:
    top = git(folder, "rev-parse", "--show-toplevel")
    common = os.path.join(folder, git(folder, "rev-parse", "--git-common-dir"))
    return Path(common, "relayd-copies", os.path.basename(top))


def _load(folder: str, task: bytes | None = None) -> CopiedFiles | None:
    """The task's branch may be checked out in another folder, or merged there."""
    path = _record_path(folder)
    if not path.exists() and path.parent.exists():
        branch = git(folder, "branch", "--show-current")
        tasks = re.findall("^relayd/task-([0-9a-f]+)$", branch) + ([short_id(task)] if task else [])
        path = next((found for each in tasks for found in path.parent.glob(f"[!.]*-{each}")), path)
    return msgspec.msgpack.decode(path.read_bytes(), type=CopiedFiles) if path.exists() else None


def _blob_id(top: str, file: str) -> str:
    return git(top, "hash-object", "--no-filters", "--", file)


def record(top: str, sources: dict[str, str]) -> None:
    """Call this before copying. `sources` gives the original of each path in the worktree."""
    copied = _load(top) or CopiedFiles(git(top, "rev-parse", "HEAD"))
    listed = git(top, "ls-tree", "-r", "--full-tree", copied.base).split("\n")
    tracked = {line.split()[2] for line in listed if line}
    for name, source in sources.items():
        blob = copied.paths[os.fsencode(name)] = _blob_id(top, source)
        if os.path.getsize(source) and blob not in tracked:
            copied.blobs.add(blob)
    path = _record_path(top)
    path.parent.mkdir(exist_ok=True)
    partial = path.with_name(f".{path.name}")
    partial.write_bytes(msgspec.msgpack.encode(copied))
    partial.replace(path)


def excluding_unchanged_copies(top: str) -> list[str]:
    """Return pathspecs that skip those which are still as they were copied, and hold no work."""
    copied = _load(top)
    return [
        f":(exclude,literal){name}"
        for path, blob in (copied.paths.items() if copied else ())
        if os.path.isfile(os.path.join(top, name := os.fsdecode(path)))
        and _blob_id(top, name) == blob
    ]


def require_no_copies(folder: str, paths: Iterable[str]) -> None:
    """A relative path starts at `folder`, which is in a worktree."""
    if (copied := _load(folder)) is None:
        return
    top = git(folder, "rev-parse", "--show-toplevel")
    for path in paths:
        real = os.path.realpath(os.path.join(folder, os.path.expanduser(path)))
        is_named = os.fsencode(os.path.relpath(real, top)) in copied.paths
        if is_named or _blob_id(top, real) in copied.blobs:
            raise Refused(
                f"{path} was copied into this worktree by its machine, and must stay there.",
                "Leave it out.",
            )


def without_copies(folder: str, commit: str, task: bytes | None = None) -> str:
    """Return the commit that may travel: this one, unless its history holds a copied file.

    Otherwise that history is written again without the files, with the same ids each time.
    No branch is moved.
    """
    if (copied := _load(folder, task)) is None or not _may_hold_copy(folder, copied, commit):
        return commit
    order = ("rev-list", "--reverse", "--topo-order", "--parents")
    replaced: dict[str, str] = {}
    for line in git(folder, *order, commit, f"^{copied.base}").splitlines():
        old, *parents = line.split()
        undoing = "".join(_entries_to_undo(folder, copied, old))
        if undoing or replaced.keys() & parents:
            new_parents = [replaced.get(each, each) for each in parents]
            replaced[old] = _rewrite(folder, old, new_parents, undoing)
    return replaced.get(git(folder, "rev-parse", f"{commit}^{{commit}}"), commit)


def _may_hold_copy(folder: str, copied: CopiedFiles, commit: str) -> bool:
    """One look at all the changes spares a look at each commit."""
    commits = git(folder, "rev-list", commit, f"^{copied.base}")
    flags = ("--stdin", "--root", "-m", "-r", "-z", "--no-renames")
    changes = git(folder, "diff-tree", *flags, stdin=f"{commits}\n")
    marks = (*(f"\0{os.fsdecode(path)}\0" for path in copied.paths), *copied.blobs)
    return any(mark in changes for mark in marks)


def _entries_to_undo(folder: str, copied: CopiedFiles, commit: str) -> Iterator[str]:
    """Yield input for `update-index`, in which a mode of zero removes the path."""
    changes = git(folder, "diff-tree", "-r", "-z", "--no-renames", copied.base, commit).split("\0")
    for change, path in zip(changes[::2], changes[1::2], strict=False):
        old_mode, _, old_blob, blob, _ = change.removeprefix(":").split()
        if os.fsencode(path) in copied.paths or blob in copied.blobs:
            yield f"{old_mode} {old_blob}\t{path}\0"


def _rewrite(folder: str, commit: str, parents: list[str], undoing: str) -> str:
    """A signature would no longer hold, so it is left out."""
    top = git(folder, "rev-parse", "--show-toplevel")
    with TemporaryDirectory() as scratch:
        index = {"GIT_INDEX_FILE": os.path.join(scratch, "index")}
        git(top, "read-tree", commit, variables=index)
        git(top, "update-index", "-z", "--index-info", variables=index, stdin=undoing)
        tree = git(top, "write-tree", variables=index)
    header, _, message = git(top, "cat-file", "commit", commit).partition("\n\n")
    kept = re.findall("(?m)^(?:author|committer|encoding) .*", header)
    lines = [f"tree {tree}", *(f"parent {each}" for each in parents), *kept, "", message, ""]
    return git(top, "hash-object", "-t", "commit", "-w", "--stdin", stdin="\n".join(lines))

"""This module says what changed between two commits, running no diff program of the repository."""

import os
from typing import Annotated

import msgspec

from relayd.tasks.git import quiet_git

_Count = Annotated[int, msgspec.Meta(ge=0)]
_DIFF = ("diff-tree", "-r", "--find-renames", "--no-ext-diff", "--no-textconv")
_MAX_FILES = 300
_MAX_FILE_LINES = 2000
_MAX_CHARACTERS = 300_000
# Git then takes a larger file for binary, and does not load it.
_BOUNDED = ("-c", "core.bigFileThreshold=1m", "-c", "core.quotePath=false", "--literal-pathspecs")


class Diffstat(msgspec.Struct, frozen=True):
    files: _Count
    insertions: _Count
    deletions: _Count

    def __str__(self) -> str:
        files = f"{self.files} file{'s' * (self.files != 1)}"
        return f"{files} changed, +{self.insertions} -{self.deletions}"


class FileDiff(msgspec.Struct, frozen=True):
    path: str  # both names, if it was renamed
    counts: tuple[int, int] | None  # lines added and removed; None if it is binary or over 1 MiB
    patch: str | None  # None if it is too long to show


def _start(folder: str, base: str | None) -> str:
    """With no base, everything in the commit is new."""
    return base or quiet_git(folder, "hash-object", "-t", "tree", "--stdin")


def diffstat(folder: str, base: str | None, commit: str) -> Diffstat:
    listed = quiet_git(folder, *_DIFF, "--numstat", _start(folder, base), commit, "--").split("\n")
    rows = [line.replace("-", "0").split("\t") for line in listed if line]  # "-" is a binary file
    return Diffstat(len(rows), sum(int(row[0]) for row in rows), sum(int(row[1]) for row in rows))


def readable(output: str) -> str:
    """Git's output may have bytes that are not UTF-8."""
    return os.fsencode(output).decode(errors="backslashreplace")


def file_diffs(folder: str, base: str | None, commit: str) -> list[FileDiff]:
    """The first files that changed, with as many of their patches as a reader can take in."""
    compare = (*_BOUNDED, *_DIFF, _start(folder, base), commit)
    fields = iter(quiet_git(folder, *compare, "--numstat", "-z", "--").split("\0"))
    files: list[FileDiff] = []
    room = _MAX_CHARACTERS
    while len(files) < _MAX_FILES and (row := next(fields, "")):
        added, removed, path = row.split("\t", 2)
        paths = [path] if path else [next(fields), next(fields)]
        counts, patch = None if added == "-" else (int(added), int(removed)), None
        if counts and sum(counts) <= _MAX_FILE_LINES:
            text = readable(quiet_git(folder, *compare, "--patch", "--", *paths))
            if len(text) <= room:
                patch, room = text, room - len(text)
        files.append(FileDiff(readable(" → ".join(paths)), counts, patch))
    return files

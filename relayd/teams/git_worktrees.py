"""This module finds a folder's place in a git repository, whichever worktree it is in.

It reads git's own files, since a store job may run no program.
"""

import os
from collections.abc import Iterator
from pathlib import Path


def places_in_repositories(folder: str) -> Iterator[tuple[str, str]]:
    """Yield, innermost first, each repository's shared git folder and the path from its top."""
    for top in (Path(folder), *Path(folder).parents):
        if common := _common_folder(top):
            yield common, os.path.normpath(os.path.join("/", os.path.relpath(folder, top)))


def _common_folder(top: Path) -> str | None:
    own = top / ".git"
    try:
        if own.is_file():
            own = top / _first_line(own).removeprefix("gitdir: ")
        if (own / "commondir").is_file():
            own /= _first_line(own / "commondir")
        return os.path.realpath(own) if own.is_dir() else None
    except (OSError, ValueError):
        return None


def _first_line(path: Path) -> str:
    with path.open("rb") as file:
        return os.fsdecode(file.readline(8192).rstrip(b"\r\n"))

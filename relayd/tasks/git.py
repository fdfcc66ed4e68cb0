"""This module runs Git in a folder."""

import os
import subprocess
from collections.abc import Mapping
from functools import partial
from typing import IO

from relayd.common.text import one_line
from relayd_auth.errors import RelaydError

# As inside a Git hook, these would name another repository than the folder's.
_REPOSITORY_VARIABLES = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")
_QUIET_SETTINGS = (
    f"core.hooksPath={os.devnull}",
    "core.fsmonitor=false",
    "core.safecrlf=false",  # One file's line ends would stop a whole checkpoint.
    "submodule.recurse=false",  # Work inside a submodule is in no checkpoint, and would be lost.
)
_QUIET = tuple(word for each in _QUIET_SETTINGS for word in ("-c", each))


def git_environment(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if name not in _REPOSITORY_VARIABLES}


def git(
    folder: str,
    *arguments: str,
    timeout: float | None = None,
    variables: dict[str, str] | None = None,
    stdin: str | IO[bytes] = "",
    accept: tuple[int, ...] = (0,),
    hooks: bool = True,
) -> str:
    """`accept` has the exit codes that are no failure."""
    done = subprocess.run(
        ["git", "-C", folder, *(() if hooks else _QUIET), *arguments],
        env=git_environment(os.environ) | (variables or {}),
        input=os.fsencode(stdin) if isinstance(stdin, str) else None,
        stdin=None if isinstance(stdin, str) else stdin,
        capture_output=True,
        timeout=timeout,
    )
    if done.returncode not in accept:
        said = one_line(os.fsdecode(done.stderr))
        raise RelaydError(f"git {arguments[0]} failed: {said}", f"Fix that in {folder}.")
    return os.fsdecode(done.stdout).removesuffix("\n")


quiet_git = partial(git, hooks=False)

"""This module says whether a project's code may leave this machine."""

import os
from pathlib import Path

from relayd.tasks.git import quiet_git
from relayd.tasks.repositories import main_checkout, main_lines
from relayd_auth.errors import BadInput, RelaydError

_KEY, _FILE = "relayd.sendCode", ".relaydconfig"
_READ = ("config", "--file=-", "--no-includes", "--type=bool", _KEY)


def sends_code(folder: str, commit: str) -> bool:
    """One "false" is enough, so that a branch from before the project said it is covered too."""
    if quiet_git(folder, "config", "--type=bool", "--default=true", _KEY) == "false":
        return False
    revisions = (commit, "HEAD", "main-worktree/HEAD", *main_lines(folder))
    asked = "".join(f"{each}:{_FILE}\n" for each in revisions)
    listed = quiet_git(folder, "cat-file", "--batch-check", stdin=asked).splitlines()
    blobs = {words[0] for words in map(str.split, listed) if words[1] == "blob"}
    # `git config --blob` would fail on a byte-order mark.
    texts = {quiet_git(folder, "cat-file", "blob", each) for each in blobs}
    top = os.path.realpath(os.path.join(folder, quiet_git(folder, "rev-parse", "--show-cdup")))
    files = (Path(each, _FILE) for each in (top, main_checkout(folder)))
    texts |= {os.fsdecode(each.read_bytes()) for each in files if each.is_file()}
    return all(_allows(folder, each) for each in sorted(texts))


def _allows(folder: str, text: str) -> bool:
    """A misspelt setting must not let the code out."""
    try:
        return quiet_git(folder, *_READ, stdin=text) == "true"
    except RelaydError:
        raise BadInput(
            f"The project's {_FILE} does not set {_KEY} to true or false, so no code is sent.",
            f"Rewrite it with `git config --file {_FILE} {_KEY} false` (or true), and commit it.",
        ) from None

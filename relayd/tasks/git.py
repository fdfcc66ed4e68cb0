"""Running Git in a folder."""

import os
import subprocess

from relayd.text import one_line
from relayd_auth.errors import RelaydError

# As inside a Git hook, these would name another repository than the folder's.
_ELSEWHERE = ("GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE")


def git(folder: str, *arguments: str, timeout: float | None = None) -> str:
    done = subprocess.run(
        ["git", "-C", folder, *arguments],
        env={name: value for name, value in os.environ.items() if name not in _ELSEWHERE},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=timeout,
    )
    if done.returncode:
        said = one_line(os.fsdecode(done.stderr))
        raise RelaydError(f"git {arguments[0]} failed: {said}", f"Put that right in {folder}.")
    return os.fsdecode(done.stdout).removesuffix("\n")

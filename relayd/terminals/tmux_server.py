"""This module runs the tmux server that spawned agents run in: one for each home, apart from the
user's own.

Only the daemon starts it, so it is in no login's scope that the daemon is not in.
tmux puts its server in a session of its own, out of the daemon's process group.
"""

import hashlib
import os
import re
import shutil
import stat

from relayd.common.home import Home
from relayd.terminals.base import run, search_path
from relayd_auth.errors import Refused

_MIN_VERSION = (3, 2)  # the first in which a pane has hooks of its own


def require_tmux() -> str:
    """Return the name and version of the installed tmux, unless it is too old."""
    said = run(["tmux", "-V"]).strip()
    found = re.search(r"(\d+)\.(\d+)", said)  # a build from source may have no number
    if found and (int(found[1]), int(found[2])) < _MIN_VERSION:
        raise Refused(
            f"Starting agents needs tmux {_MIN_VERSION[0]}.{_MIN_VERSION[1]} or later, "
            f"and this is {said}.",
            "Install a newer one, then run `relayd down` and `relayd up` from a shell that has it.",
        )
    return said


def describe_tmux() -> str:
    """For `doctor`. Mail needs no tmux, so having none is no fault."""
    has_one = shutil.which("tmux", path=search_path())
    return require_tmux() if has_one else "not installed; `spawn` and the workspace need it"


def socket_of(home: Home) -> str:
    """Not in the home, since it must be short, and not by TMUX_TMPDIR, which a service lacks."""
    folder = f"/tmp/tmux-{os.getuid()}"
    os.makedirs(folder, mode=0o700, exist_ok=True)
    found = os.lstat(folder)
    if not stat.S_ISDIR(found.st_mode) or found.st_uid != os.getuid() or found.st_mode & 0o007:
        raise Refused(f"{folder} is not a private folder of yours.", "Remove it, and try again.")
    name = hashlib.sha256(os.fsencode(os.path.realpath(home.path))).hexdigest()[:12]
    return f"{folder}/relayd-{name}"


def tmux_argv(home: Home) -> list[str]:
    """The user's tmux.conf is not read, since it may close, rename or take over new sessions."""
    return ["tmux", "-u", "-f", os.devnull, "-S", socket_of(home)]


def tmux(home: Home, *arguments: str) -> str:
    """No argument may be a user's text: tmux reads `;` and `#` in them."""
    return run([*tmux_argv(home), *arguments]).strip()


def join_commands(*commands: tuple[str, ...]) -> list[str]:
    """Several commands as one call's arguments."""
    return [word for command in commands for word in (";", *command)][1:]

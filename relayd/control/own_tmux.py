"""The tmux server that spawned agents run in: one for each home, apart from the user's own.

Only the daemon starts it, so it has the daemon's environment and is in no login's scope that the
daemon is not in. tmux puts its server in a session of its own, out of the daemon's process group.
"""

import hashlib
import os
import stat

from relayd.home import Home
from relayd.wake.terminals.terminal import run
from relayd_auth.errors import Refused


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
    return ["tmux", "-u", "-S", socket_of(home)]


def tmux(home: Home, *arguments: str) -> str:
    """No argument may be a user's text: tmux reads `;` and `#` in them."""
    return run([*tmux_argv(home), *arguments]).strip()


def chain(*commands: tuple[str, ...]) -> list[str]:
    """Several commands as one call's arguments."""
    return [word for command in commands for word in (";", *command)][1:]

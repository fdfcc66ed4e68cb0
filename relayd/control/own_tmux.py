"""The tmux server that spawned agents run in: one for each home, apart from the user's own."""

import hashlib
import os

from relayd.home import Home
from relayd.wake.terminals.terminal import run


def tmux_argv(home: Home) -> list[str]:
    """By name and not by path, since a socket's path must be short."""
    name = hashlib.sha256(os.fsencode(os.path.realpath(home.path))).hexdigest()[:12]
    return ["tmux", "-u", "-L", f"relayd-{name}"]


def tmux(home: Home, *arguments: str) -> str:
    """No argument may be a user's text: tmux reads `;` and `#` in them."""
    return run([*tmux_argv(home), *arguments]).strip()

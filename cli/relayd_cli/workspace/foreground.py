"""This module lends this terminal to another program."""

import shutil
import signal
import subprocess
from collections.abc import Sequence

from relayd.harness_api.environment import neutral_environment
from relayd.terminals.base import search_path
from relayd_auth.errors import NotFound

DETACH_KEY, DETACH_HINT = "C-\\", "Ctrl-\\ leaves"
DETACH_COMMAND = "detach-client -E true"  # or tmux would leave a line about it on the terminal
BAR_STYLE = "bg=colour24,fg=colour255"


def run_in_foreground(argv: Sequence[str]) -> int:
    """Return its exit code. It has no TMUX variable, so tmux agrees to run inside another."""
    program = shutil.which(argv[0], path=search_path())
    if program is None:
        raise NotFound(f"{argv[0]} is not installed.", "Install it, or add its folder to PATH.")
    # These keys are the child's. A handler, unlike ignoring them, is not inherited.
    before = {n: signal.signal(n, lambda *_: None) for n in (signal.SIGINT, signal.SIGQUIT)}
    try:
        return subprocess.run([program, *argv[1:]], env=neutral_environment()).returncode
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)

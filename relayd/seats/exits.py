"""This module reports how and when spawned agents ended.

tmux notes it, so the daemon need not be running then.
"""

import time
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from relayd.common.home import Home
from relayd.terminals.tmux_server import join_commands, tmux

_KEPT_S = 90 * 86400
# A note is its file's name and time. It starts with what a binding knows of its pane.
_NOTE = "#{@exits}/#{pid}@#{start_time}#{pane_id},#{pane_dead_status},#{pane_dead_signal}"


class AgentExit(NamedTuple):
    at_ms: int
    status: int | None
    signal: str | None


def record_exit_of(home: Home, pane: str) -> None:
    """The pane must have remain-on-exit on. It closes once its program's end is noted."""
    folder = Path(home / "exits")
    folder.mkdir(exist_ok=True)
    for old in folder.iterdir():
        if time.time() - old.stat().st_mtime > _KEPT_S:
            old.unlink()
    # save-buffer is tmux's one way to write a file with no shell, and it sees no pane's formats.
    write = (
        f"set-option -gF -t {pane} @note '{_NOTE}' ; set-buffer -b note . ; "
        "save-buffer -b note '#{@note}' ; delete-buffer -b note"
    )
    hook = ("set-hook", "-pa", "-t", pane, "pane-died")
    commands = join_commands(
        ("set-option", "-g", "@exits", str(folder)),
        (*hook, write),
        (*hook, f"kill-pane -t {pane}"),
        ("if-shell", "-F", "-t", pane, "#{pane_dead}", f"set-hook -Rp -t {pane} pane-died"),
    )
    tmux(home, *commands)


def recorded_exits(home: Home) -> dict[str, AgentExit]:
    """By a pane's server and id, joined."""
    found = {}
    for note in Path(home / "exits").glob("*,*,*"):
        with suppress(OSError, ValueError):
            pane, status, signal = note.name.split(",")
            at_ms = int(note.stat().st_mtime * 1000)
            found[pane] = AgentExit(at_ms, int(status) if status else None, signal or None)
    return found

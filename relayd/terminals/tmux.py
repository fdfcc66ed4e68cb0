"""This module drives tmux.

An argument that ends in `;` ends a command there, so text goes only by stdin.
"""

import os
import re
import secrets
from collections.abc import Mapping, Sequence

from relayd.common.pane import Pane
from relayd.system.process_tree import process_chain
from relayd.terminals.base import PaneCapture, PaneError, Terminal, run
from relayd.terminals.screen import Screen
from relayd.terminals.ttys import device

_SERVER = "#{pid}@#{start_time}"
_FACTS = (
    f"{_SERVER}\t#{{pane_id}}\t#{{pane_tty}}\t#{{pane_dead}}\t#{{cursor_x}}\t#{{cursor_y}}\t"
    "#{pane_in_mode}\t#{pane_input_off}\t#{socket_path}\t#{pane_title}"
)
_SYNC = "synchronize-panes"


class Tmux(Terminal):
    def pane_from_environment(self, environment: Mapping[str, str]) -> tuple[str, str | None]:
        return environment.get("TMUX", "").rsplit(",", 2)[0], environment.get("TMUX_PANE")

    def capture(self, pane: Pane, scrollback: int = 0) -> PaneCapture:
        if pane.id.endswith(";"):
            raise PaneError(f"{pane.id!r} is not a tmux pane.", "Name it by its id, such as %3.")
        capture = ("capture-pane", "-p", "-e", "-t", pane.id, "-S", str(-scrollback))
        said = _tmux(pane, "display-message", "-p", "-t", pane.id, _FACTS, ";", *capture)
        facts, _, ansi = said.partition("\n")
        server, found, tty, dead, x, y, in_mode, off, socket, title = facts.split("\t", 9)
        blocked = "is in copy mode" if in_mode != "0" else "has its input off" if off != "0" else ""
        return PaneCapture(
            Pane(pane.terminal, pane.socket or socket, found, server),
            None if dead == "1" else device(tty),
            Screen(ansi, (int(x), int(y)), title, blocked),
        )

    def pane_on(self, pane: Pane, tty: int) -> str | None:
        listed = _tmux(pane, "list-panes", "-a", "-F", "#{pane_id} #{?pane_dead,,#{pane_tty}}")
        rows = (row.partition(" ") for row in listed.splitlines())
        return next((found for found, _, path in rows if device(path) == tty), None)

    def paste(self, pane: Pane, text: str) -> None:
        # A paste goes to this pane alone, even when panes are synchronized.
        buffer = f"relayd-{secrets.token_hex(8)}"
        paste = f"paste-buffer -d -p -r -b {buffer} -t {pane.id}"
        load = ("load-buffer", "-b", buffer, "-", ";")
        _write(pane, *load, *_guarded(pane, paste, f"delete-buffer -b {buffer} ; "), stdin=text)

    def press(self, pane: Pane, keys: Sequence[str]) -> None:
        send = f"send-keys -t {pane.id} {' '.join(keys)}"
        unless_shared = f"if-shell -F -t {pane.id} '#{{pane_synchronized}}' 'display -p no'"
        if not _tmux(pane, *_guarded(pane, f"{unless_shared} '{send}'")).strip():
            return
        # Keys would go to every pane of the window, so this one steps out while they are sent.
        own = _tmux(pane, "show-options", "-p", "-q", "-v", "-t", pane.id, _SYNC).strip()
        option = f"set-option -p -t {pane.id}"
        restore = f"{option} {_SYNC} {own}" if own else f"{option} -u {_SYNC}"
        _write(pane, *_guarded(pane, f"{option} {_SYNC} off ; {send} ; {restore}"))

    def is_gone(self, pane: Pane) -> bool | None:
        try:
            listed = _tmux(pane, "list-panes", "-a", "-F", f"{_SERVER} #{{pane_id}}")
        except PaneError:  # a server ends with its last pane
            server = process_chain(int(pane.server.partition("@")[0]))[:1]
            return None if server and server[0].process.liveness() != "dead" else True
        return f"{pane.server} {pane.id}" not in listed.splitlines()


def _guarded(pane: Pane, commands: str, otherwise: str = "") -> tuple[str, ...]:
    """The server itself checks, as it acts, that it is the one that was looked at."""
    assert re.fullmatch(r"%\d+", pane.id) and re.fullmatch(r"\d+@\d+", pane.server)
    unchanged = f"#{{==:{_SERVER} #{{pane_in_mode}},{pane.server} 0}}"
    return ("if-shell", "-F", "-t", pane.id, unchanged, commands, f"{otherwise}display -p no")


def _write(pane: Pane, *arguments: str, stdin: str = "") -> None:
    if _tmux(pane, *arguments, stdin=stdin).strip():
        raise PaneError(f"tmux {pane.id} is in copy mode, or tmux has restarted.", "Try again.")


def _tmux(pane: Pane, *arguments: str, stdin: str = "") -> str:
    return run([*client_argv(pane), *arguments], stdin)


def client_argv(pane: Pane) -> list[str]:
    """A client of the pane's server. It has -u, since the daemon has no locale."""
    return [_program(pane), "-u", *(("-S", pane.socket) if pane.socket else ())]


def _program(pane: Pane) -> str:
    """The server's own, which speaks its protocol and need not be on our PATH."""
    import psutil

    try:
        path = psutil.Process(int(pane.server.partition("@")[0])).exe()
    except (psutil.Error, ValueError):
        return "tmux"
    return path if os.path.basename(path) == "tmux" and os.access(path, os.X_OK) else "tmux"

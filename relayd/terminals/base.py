"""This module defines what every terminal provides.

Adapters report what they see; `locate` judges it.
"""

import os
import shutil
import string
import subprocess
from collections.abc import Mapping, Sequence

import msgspec

from relayd.common.pane import Pane
from relayd.common.text import one_line
from relayd.harness_api.environment import neutral_environment
from relayd.terminals.screen import Screen
from relayd_auth.errors import Refused

TIMEOUT_S = 5
KEYS = (
    *("Enter", "Escape", "Tab", "Up", "Down", "Left", "Right", "C-c", "C-d", "C-u"),
    *("Space", "BSpace", *string.ascii_lowercase, *string.digits),
)
# A service manager gives the daemon a short PATH.
_USUAL_FOLDERS = ("/opt/homebrew/bin", "/usr/local/bin", "/usr/bin", "/bin", "~/.local/bin")


class PaneError(Refused):
    """The pane cannot be reached, or is not seen to hold the agent."""

    def __init__(self, cause: str, next_step: str = "") -> None:
        again = "Run `relayd seat claim` from the agent again, or restart it in a pane."
        super().__init__(cause, next_step or again)


class TerminalTimeout(PaneError):
    """The terminal hangs, so asking it something else would only double the wait."""


class PaneCapture(msgspec.Struct, frozen=True):
    pane: Pane  # as its server names it now
    tty: int | None  # the device number
    screen: Screen


class Terminal:
    def pane_from_environment(self, environment: Mapping[str, str]) -> tuple[str, str | None]:
        """The socket and the pane that a process's environment names. They may be stale."""
        raise NotImplementedError

    def capture(self, pane: Pane, scrollback: int = 0) -> PaneCapture:
        raise NotImplementedError

    def pane_on(self, pane: Pane, tty: int) -> str | None:
        """The id of the pane, in this one's server, that has that tty."""
        return None

    def paste(self, pane: Pane, text: str) -> None:
        """As one bracketed paste."""
        raise NotImplementedError

    def press(self, pane: Pane, keys: Sequence[str]) -> None:
        """Each is one of KEYS."""
        raise NotImplementedError

    def is_gone(self, pane: Pane) -> bool | None:
        """Whether the pane has closed. None if this terminal cannot say."""
        try:
            return self.capture(pane).pane.server != pane.server
        except PaneError:
            return None


def search_path(environment: Mapping[str, str] | None = None) -> str:
    usual = map(os.path.expanduser, _USUAL_FOLDERS)
    return os.pathsep.join([*os.get_exec_path(environment), *usual])


def run(argv: Sequence[str], stdin: str = "") -> str:
    name = os.path.basename(argv[0])
    program = shutil.which(os.path.expanduser(argv[0]), path=search_path())
    if program is None:
        raise PaneError(f"{argv[0]} is not on relayd's PATH.", "Install it, or add its folder.")
    try:
        done = subprocess.run(
            [program, *argv[1:]],
            input=stdin.encode(),
            capture_output=True,
            timeout=TIMEOUT_S,
            env=neutral_environment(),
        )
    except subprocess.TimeoutExpired:
        raise TerminalTimeout(
            f"{name} did not answer in {TIMEOUT_S} s.", "See if it hangs."
        ) from None
    except OSError as error:
        raise PaneError(f"{name} cannot be run: {error.strerror}.") from None
    if done.returncode:
        said = one_line(done.stderr.decode(errors="replace").strip())
        raise PaneError(f"{name} failed: {said or f'exit {done.returncode}'}.")
    return done.stdout.decode(errors="replace")

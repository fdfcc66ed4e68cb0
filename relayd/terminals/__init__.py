"""This package holds the terminals that agents run in.

Nothing here acts on a pane before verifying it.
"""

import os
from collections.abc import Iterable
from contextlib import suppress
from typing import Protocol

import msgspec

from relayd.common import config
from relayd.common.home import Home
from relayd.common.names import suggest
from relayd.common.pane import Pane
from relayd.system.process_tree import Process, environment_of
from relayd.terminals.base import KEYS, PaneError, Terminal, TerminalTimeout
from relayd.terminals.custom import CustomTerminal, TerminalCommands
from relayd.terminals.herdr import Herdr
from relayd.terminals.screen import Screen
from relayd.terminals.tmux import Tmux
from relayd.terminals.ttys import controlling_tty
from relayd_auth.errors import BadInput

__all__ = [
    "KEYS",
    "PaneError",
    "capture",
    "find_pane",
    "locate",
    "named_pane",
    "press",
    "require_keys",
]


class SeatedAgent(Protocol):
    """This is what a terminal needs to know of a binding."""

    @property
    def seat(self) -> str: ...
    @property
    def pane(self) -> Pane | None: ...
    @property
    def agent(self) -> Process: ...


class VerifiedPane(msgspec.Struct, frozen=True):
    """This pane was just seen to hold the agent."""

    terminal: Terminal
    pane: Pane
    screen: Screen
    in_foreground: bool  # what is typed there reaches the agent, and not a shell

    def __str__(self) -> str:
        return _name(self.pane)


def find_pane(home: Home, process: Process) -> Pane | None:
    """The pane that the process's environment names, if it is seen from outside to hold it."""
    environment = environment_of(process)
    for name, terminal in _terminals(home).items():
        socket, pane = terminal.pane_from_environment(environment)
        if pane:
            with suppress(PaneError):
                return _find(terminal, Pane(name, socket, pane, ""), process).pane
    return None


def named_pane(home: Home, process: Process, terminal: str, socket: str | None, pane: str) -> Pane:
    """The pane that a user names. Refused unless it is seen to hold the process."""
    adapter = _terminal(home, terminal)
    if socket and terminal in ("tmux", "herdr"):
        socket = os.path.abspath(socket)  # the daemon has another working directory
    socket = socket or adapter.pane_from_environment(environment_of(process))[0]
    return _verify(adapter, Pane(terminal, socket, pane, ""), process).pane


def locate(home: Home, binding: SeatedAgent, scrollback: int = 0) -> VerifiedPane:
    """Verify and capture, in one call of tmux unless the pane has moved. Raises PaneError."""
    if binding.pane is None:
        raise PaneError(f"{binding.seat} is not in a terminal pane that relayd knows.")
    return _find(_terminal(home, binding.pane.terminal), binding.pane, binding.agent, scrollback)


def capture(home: Home, binding: SeatedAgent, scrollback: int = 0) -> Screen:
    return locate(home, binding, scrollback).screen


def require_keys(keys: Iterable[str]) -> None:
    for key in keys:
        if key not in KEYS:
            named = ", ".join(each for each in KEYS if len(each) > 1)
            raise BadInput(f"{key!r} is not a key.", f"The keys are a to z, 0 to 9, {named}.")


def press(home: Home, binding: SeatedAgent, *keys: str) -> None:
    """Whatever the screen shows: the caller decides whether these keys are safe there."""
    require_keys(keys)
    at = locate(home, binding)
    if not at.in_foreground:
        raise PaneError(f"The agent is not in the foreground of {at}.", "Resume it with `fg`.")
    if at.screen.blocked:
        raise PaneError(f"{at} {at.screen.blocked}.", "Try again once it takes input.")
    at.terminal.press(at.pane, keys)


def _terminals(home: Home) -> dict[str, Terminal]:
    described = config.section(home, "terminal", dict[str, TerminalCommands])
    built_in: dict[str, Terminal] = {"tmux": Tmux(), "herdr": Herdr()}
    return built_in | {name: CustomTerminal(commands) for name, commands in described.items()}


def _terminal(home: Home, name: str) -> Terminal:
    terminals = _terminals(home)
    if name not in terminals:
        describe = f"Describe it in {home.config}, under [terminal.{name}]."
        raise BadInput(f"There is no terminal {name!r}.", suggest(name, terminals) or describe)
    return terminals[name]


def _find(terminal: Terminal, pane: Pane, process: Process, scrollback: int = 0) -> VerifiedPane:
    try:
        return _verify(terminal, pane, process, scrollback)
    except TerminalTimeout:
        raise
    except PaneError:
        moved = None
        if process.liveness() == "alive" and (tty := controlling_tty(process.pid).tty):
            with suppress(PaneError):
                moved = terminal.pane_on(pane, tty)
        if moved is None or moved == pane.id:
            raise
    return _verify(terminal, msgspec.structs.replace(pane, id=moved), process, scrollback)


def _verify(terminal: Terminal, pane: Pane, process: Process, scrollback: int = 0) -> VerifiedPane:
    view = terminal.capture(pane, scrollback)
    if pane.server and view.pane.server != pane.server:
        raise PaneError(f"{pane.terminal} has restarted, so {pane.id} is now another pane.")
    attached = controlling_tty(process.pid)
    if process.liveness() != "alive":
        raise PaneError(f"The agent of {_name(pane)} is not seen to be running.")
    if view.tty is None or view.tty != attached.tty:
        raise PaneError(f"{_name(pane)} does not hold process {process.pid}.")
    return VerifiedPane(terminal, view.pane, view.screen, attached.in_foreground)


def _name(pane: Pane) -> str:
    return f"{pane.terminal} {pane.id}"

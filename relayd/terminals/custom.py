"""This module drives a terminal by the commands that config.toml gives under [terminal.NAME]."""

import re
from collections.abc import Mapping, Sequence
from typing import Annotated

import msgspec

from relayd.common import config
from relayd.common.pane import Pane
from relayd.terminals.base import PaneCapture, PaneError, Terminal, run
from relayd.terminals.screen import Screen
from relayd.terminals.ttys import controlling_tty, device

Argv = Annotated[tuple[str, ...], msgspec.Meta(min_length=1)]


class TerminalCommands(config.ConfigSection, frozen=True):
    pane_variable: str
    tty: Argv
    capture: Argv
    paste: Argv
    press: Argv
    socket_variable: str = ""
    server: Argv | None = None
    cursor: Argv | None = None
    keys: dict[str, str] = {}  # noqa: RUF012 (msgspec copies it)


class CustomTerminal(Terminal):
    def __init__(self, commands: TerminalCommands) -> None:
        self._commands = commands

    def pane_from_environment(self, environment: Mapping[str, str]) -> tuple[str, str | None]:
        socket = environment.get(self._commands.socket_variable, "")
        return socket, environment.get(self._commands.pane_variable)

    def capture(self, pane: Pane, scrollback: int = 0) -> PaneCapture:
        commands = self._commands
        server = _run(commands.server, pane).strip() if commands.server else ""
        said = _run(commands.tty, pane).strip()
        tty = controlling_tty(int(said)).tty if said.isdecimal() else device(said)
        ansi = _run(commands.capture, pane, scrollback=str(scrollback))
        screen = Screen(ansi, _cursor(commands.cursor, pane) if commands.cursor else None)
        return PaneCapture(msgspec.structs.replace(pane, server=server), tty, screen)

    def paste(self, pane: Pane, text: str) -> None:
        _run(self._commands.paste, pane, text)

    def press(self, pane: Pane, keys: Sequence[str]) -> None:
        for key in keys:
            _run(self._commands.press, pane, key=self._commands.keys.get(key, key))


def _cursor(template: Argv, pane: Pane) -> tuple[int, int]:
    if not (found := re.fullmatch(r"(\d+)\s+(\d+)", _run(template, pane).strip())):
        cause = f"`cursor` of [terminal.{pane.terminal}] did not print a column and a row."
        raise PaneError(cause, "Correct config.toml.")
    return int(found[1]), int(found[2])


def _run(template: Argv, pane: Pane, stdin: str = "", **values: str) -> str:
    values |= {"pane": pane.id, "socket": pane.socket}
    argv = [re.sub(r"\{(\w+)\}", lambda at: values.get(at[1], at[0]), word) for word in template]
    return run(argv, stdin)

"""This module drives herdr through its socket.

It follows the documented interface, and is tested on a stand-in.
"""

import os
import socket
from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import msgspec

from relayd.common.pane import Pane
from relayd.common.text import one_line
from relayd.terminals.base import TIMEOUT_S, PaneCapture, PaneError, Terminal
from relayd.terminals.screen import Screen
from relayd.terminals.ttys import controlling_tty
from relayd_sync.util.sockets import short_path

T = TypeVar("T")

_KEYS = {"Escape": "esc", "BSpace": "backspace", "C-c": "ctrl+c", "C-d": "ctrl+d", "C-u": "ctrl+u"}


class _PaneProcesses(msgspec.Struct):
    shell_pid: int | None = None


class _PaneText(msgspec.Struct):
    text: str


class _ListedPane(msgspec.Struct):
    pane_id: str


class _HerdrReply(msgspec.Struct):
    result: dict[str, Any] = {}
    error: dict[str, Any] | None = None


class Herdr(Terminal):
    def pane_from_environment(self, environment: Mapping[str, str]) -> tuple[str, str | None]:
        usual = os.path.expanduser("~/.config/herdr/herdr.sock")
        return environment.get("HERDR_SOCKET_PATH", usual), environment.get("HERDR_PANE_ID")

    def capture(self, pane: Pane, scrollback: int = 0) -> PaneCapture:
        tty = _tty(pane, pane.id)
        how = {"pane_id": pane.id, "format": "ansi", "strip_ansi": False}
        ansi = _ask(pane, "pane.read", "read", _PaneText, source="visible", **how).text
        if scrollback:
            lines = scrollback + len(ansi.splitlines())
            ansi = _ask(
                pane, "pane.read", "read", _PaneText, source="recent", lines=lines, **how
            ).text
        made = os.stat(pane.socket)  # each server makes its socket anew
        server = f"{made.st_ino}@{made.st_mtime_ns}"
        return PaneCapture(msgspec.structs.replace(pane, server=server), tty, Screen(ansi))

    def pane_on(self, pane: Pane, tty: int) -> str | None:
        listed = _ask(pane, "pane.list", "panes", list[_ListedPane])
        return next((each.pane_id for each in listed if _tty(pane, each.pane_id) == tty), None)

    def paste(self, pane: Pane, text: str) -> None:
        _call(pane, "pane.send_text", pane_id=pane.id, text=f"\x1b[200~{text}\x1b[201~")

    def press(self, pane: Pane, keys: Sequence[str]) -> None:
        names = [_KEYS.get(key, key.lower()) for key in keys]
        _call(pane, "pane.send_keys", pane_id=pane.id, keys=names)

    def is_gone(self, pane: Pane) -> bool | None:
        try:
            return _ListedPane(pane.id) not in _ask(pane, "pane.list", "panes", list[_ListedPane])
        except PaneError:
            return None


def _tty(pane: Pane, pane_id: str) -> int | None:
    shell = _ask(
        pane, "pane.process_info", "process_info", _PaneProcesses, pane_id=pane_id
    ).shell_pid
    return controlling_tty(shell).tty if shell else None


def _ask(pane: Pane, method: str, field: str, kind: type[T], **params: object) -> T:
    try:
        return msgspec.convert(_call(pane, method, **params).get(field), kind)
    except msgspec.ValidationError as error:
        raise PaneError(f"herdr's answer to {method} is not understood: {error}.") from None


def _call(pane: Pane, method: str, **params: object) -> dict[str, Any]:
    request = msgspec.json.encode({"id": "relayd", "method": method, "params": params})
    try:
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(TIMEOUT_S)
            with short_path(pane.socket) as name:
                connection.connect(name)
            connection.sendall(request + b"\n")
            with connection.makefile("rb") as lines:
                answer = msgspec.json.decode(lines.readline(), type=_HerdrReply)
    except (OSError, msgspec.DecodeError) as error:
        raise PaneError(f"herdr does not answer at {pane.socket}: {error}.") from None
    if answer.error is not None:
        raise PaneError(f"herdr refused {method}: {one_line(str(answer.error.get('message')))}.")
    return answer.result

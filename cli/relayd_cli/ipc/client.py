"""This module is the client of `command.sock`. It avoids slow imports, even `socket`."""

from __future__ import annotations

import _socket
import os

import relayd
from relayd.common.command_protocol import is_result, pack, read_frame
from relayd.common.home import Home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any


def describe_process() -> dict[str, Any]:
    """Return the fields of a `Caller` that come from the process itself."""
    if not (variables := _cached_variables(Home.from_environment())):
        from relayd.harness_api.environment import conversation_variables

        variables = conversation_variables()
    try:
        cwd = os.getcwd()
    except FileNotFoundError:
        cwd = None
    variable = os.environ.get
    return {
        "cwd": cwd,
        "pid": os.getpid(),
        "has_terminal": any(map(os.isatty, (0, 1, 2))),
        "conversations": {h: variable(v) for h, v in variables.items() if variable(v)},
        "inherited": (variable("RELAYD_TEAM"), variable("RELAYD_SEAT")),
    }


def _cached_variables(home: Home) -> dict[str, str] | None:
    """The daemon and `setup` write these down, which spares a command loading the harnesses."""
    try:
        with open(home.conversation_variables, "rb") as file:
            return dict(line.split("=") for line in file.read().decode().splitlines())
    except (OSError, ValueError):
        return None


def connect(command: str, request: dict[str, Any], seconds: float | None) -> _socket.socket:
    """Raises OSError when no daemon listens."""
    connection = _socket.socket(_socket.AF_UNIX)
    connection.settimeout(seconds)
    home, here = Home.from_environment(), os.open(".", os.O_RDONLY)
    try:
        os.chdir(home.path)  # so that the socket's path is short, wherever the home is
        connection.connect(os.path.basename(home.command_socket))
    finally:
        os.fchdir(here)
        os.close(here)
    connection.sendall(pack((relayd.__version__, command, describe_process(), request)))
    return connection


def ask(command: str, request: dict[str, Any], seconds: float | None) -> Any:
    """Return the daemon's result, or None if it is down or declines.

    Raise the daemon's error if it reports one, and OSError if the outcome is unknown.
    """
    try:
        connection = connect(command, request, seconds)
    except OSError:
        return None
    while not is_result(reply := read_frame(connection.recv)):
        pass
    return reply

"""The thin side. It imports nothing that takes time: even `socket` and `typing` would."""

from __future__ import annotations

import _socket
import marshal
import os

import relayd
from relayd.environment import CONVERSATION_VARIABLES
from relayd.home import Home

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

LENGTH_BYTES = 4


def describe_process() -> dict[str, Any]:
    """The fields of a `Caller` that come from the process itself."""
    try:
        cwd = os.getcwd()
    except FileNotFoundError:
        cwd = None
    variable = os.environ.get
    return {
        "cwd": cwd,
        "pid": os.getpid(),
        "has_terminal": any(map(os.isatty, (0, 1, 2))),
        "conversations": {h: variable(v) for h, v in CONVERSATION_VARIABLES.items() if variable(v)},
        "inherited": (variable("RELAYD_TEAM"), variable("RELAYD_SEAT")),
    }


def pack(value: Any) -> bytes:
    packed = marshal.dumps(value, 4)
    return len(packed).to_bytes(LENGTH_BYTES) + packed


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
    """The daemon's answer, or None if it is down or declines. OSError if the outcome is unknown."""
    try:
        connection = connect(command, request, seconds)
    except OSError:
        return None
    answer = b""
    while chunk := connection.recv(65536):
        answer += chunk
    if not answer or len(answer) != LENGTH_BYTES + int.from_bytes(answer[:LENGTH_BYTES]):
        raise ConnectionResetError("the daemon ended before it answered")
    return marshal.loads(answer[LENGTH_BYTES:])

"""This module connects `relayd mcp` to the daemon; `mcp_session` describes the frames."""

import subprocess
import sys
from contextlib import suppress

from relayd.common.command_protocol import pack, read_frame
from relayd_auth.errors import Unreachable
from relayd_cli.ipc.client import connect

_PATIENCE_S = 30.0


class McpConnection:
    """Every method raises OSError once the daemon is gone."""

    def __init__(self, handshake: list[bytes], compact: bool) -> None:
        """`handshake` is the agent's `initialize` and what followed, if it has made one."""
        self._socket = connect("mcp", {"compact": compact}, _PATIENCE_S)
        try:
            self.receive()
            for index, line in enumerate(handshake):
                self.send("line", line)
                if index == 0:
                    self.receive()  # the agent has had its answer, from an earlier daemon
        except OSError:
            self.close()
            raise

    def fileno(self) -> int:
        return self._socket.fileno()

    def close(self) -> None:
        self._socket.close()

    def send(self, kind: str, value: object) -> None:
        self._socket.sendall(pack((kind, value)))

    def receive(self) -> bytes:
        frame: bytes | None = read_frame(self._socket.recv)
        if frame is None:
            raise ConnectionResetError("it ended the session")
        return frame


def open_connection(handshake: list[bytes], compact: bool) -> McpConnection:
    """Start the daemon if none serves."""
    with suppress(OSError):
        return McpConnection(handshake, compact)
    try:
        # In a process of its own: that keeps this one small, and runs what is installed now.
        up = subprocess.run(
            [sys.executable, "-P", "-m", "relayd_cli", "up"],
            stdin=subprocess.DEVNULL,
            capture_output=True,
            start_new_session=True,
        )
        if up.returncode == 0:
            return McpConnection(handshake, compact)
        why = up.stderr.decode(errors="replace").strip().removeprefix("relayd: ")
    except OSError as error:
        why = f"{error}."
    raise Unreachable(
        f"relayd's daemon cannot be reached, so nothing was done: {why}",
        "Have your user run `relayd up`, then call again.",
    )

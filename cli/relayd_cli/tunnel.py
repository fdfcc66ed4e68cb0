"""This module runs the far end of a link over the user's own SSH."""

import os
import select
import socket
import threading
from contextlib import suppress

from relayd.common.home import Home
from relayd_auth.errors import Unreachable
from relayd_cli.output import write_output
from relayd_sync.replication.protocol import TUNNEL_MARKER, TUNNEL_WAITING
from relayd_sync.util.sockets import connect_unix

_CHUNK_BYTES = 256 * 1024
_ANSWER_S = 5.0
_POLL_S = 0.2
_POLLS_PER_REPORT = 5


def run_tunnel(home: Home) -> None:
    endpoint = _connect(home) or _wait_for_daemon(home)
    if endpoint is None:
        raise Unreachable(f"The daemon on {os.uname().nodename} is down.", "Run `relayd up` there.")
    write_output(TUNNEL_MARKER)
    threading.Thread(target=_pass_stdin, args=[endpoint], daemon=True).start()
    with suppress(ConnectionError):
        while chunk := endpoint.recv(_CHUNK_BYTES):
            write_output(chunk)


def _connect(home: Home) -> socket.socket | None:
    try:
        return connect_unix(home.ssh_socket)
    except (FileNotFoundError, ConnectionRefusedError):
        return None


def _wait_for_daemon(home: Home) -> socket.socket | None:
    """Wait for as long as the dialler does, so that it need not log in again and again."""
    write_output(TUNNEL_WAITING)
    if not _has_input(_ANSWER_S):  # a dialler of version 0.1 does not answer
        return _connect(home)
    if not os.read(0, 1):
        return None
    while True:
        for _ in range(_POLLS_PER_REPORT):
            if _has_input(_POLL_S):  # it sends nothing more, so it has hung up
                return None
            if endpoint := _connect(home):
                return endpoint
        write_output(TUNNEL_WAITING)


def _has_input(seconds: float) -> bool:
    return bool(select.select([0], [], [], seconds)[0])


def _pass_stdin(endpoint: socket.socket) -> None:
    buffer = memoryview(bytearray(_CHUNK_BYTES))  # A new one for each read would slow files.
    with suppress(OSError):
        while size := os.readv(0, [buffer]):
            endpoint.sendall(buffer[:size])
    with suppress(OSError):
        endpoint.shutdown(socket.SHUT_RDWR)

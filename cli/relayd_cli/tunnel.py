"""The far end of a link over the user's own SSH."""

import os
import socket
import threading
from contextlib import suppress

from relayd.home import Home
from relayd_auth.errors import Unreachable
from relayd_cli.output import write
from relayd_sync.protocol import TUNNEL_MARKER
from relayd_sync.sockets import connect_unix

_CHUNK_BYTES = 256 * 1024


def run_tunnel(home: Home) -> None:
    try:
        endpoint = connect_unix(home.ssh_socket)
    except (FileNotFoundError, ConnectionRefusedError):
        raise Unreachable(
            f"The daemon on {os.uname().nodename} is down.", "Run `relayd up` there."
        ) from None
    write(TUNNEL_MARKER)
    threading.Thread(target=_pass_stdin, args=[endpoint], daemon=True).start()
    with suppress(ConnectionError):
        while chunk := endpoint.recv(_CHUNK_BYTES):
            write(chunk)


def _pass_stdin(endpoint: socket.socket) -> None:
    with suppress(OSError):
        while chunk := os.read(0, _CHUNK_BYTES):
            endpoint.sendall(chunk)
    with suppress(OSError):
        endpoint.shutdown(socket.SHUT_RDWR)

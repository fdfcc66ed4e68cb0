"""This module asks the kernel who is at the other end of a Unix socket."""

import socket
import struct
import sys

_SOL_LOCAL, _LOCAL_PEERPID = 0, 2  # macOS, from <sys/un.h>


def peer_pid(connection: socket.socket) -> int:
    """The other end of a Unix socket, as this pid namespace numbers it; 0 if it cannot see it."""
    if sys.platform == "darwin":
        return connection.getsockopt(_SOL_LOCAL, _LOCAL_PEERPID)
    else:  # noqa: RET505 (mypy follows the platform only through an else)
        credentials = connection.getsockopt(socket.SOL_SOCKET, socket.SO_PEERCRED, 12)
        return int(struct.unpack("3i", credentials)[0])

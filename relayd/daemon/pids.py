"""This module finds the daemon's process, with proof.

The pid in the daemon's record is not enough: in another pid namespace that shares the home, such as
a container's, the same number is a stranger's.
"""

import os
import socket
from contextlib import suppress

from relayd.common.home import Home
from relayd.system.processes import sees_own_namespace
from relayd.system.sockets import peer_pid
from relayd_sync.util.sockets import short_path


def daemon_pid(home: Home, claimed: int) -> int | None:
    """The pid under which this process can signal the serving daemon, if there is one."""
    with suppress(OSError), socket.socket(socket.AF_UNIX) as connection:
        connection.settimeout(1)
        with short_path(home.command_socket) as path:
            connection.connect(path)
        return peer_pid(connection) or None
    # The socket was deleted, or the daemon is stuck and takes no more connections.
    return claimed if _holds_locks(home, claimed) else None


def _holds_locks(home: Home, pid: int) -> bool:
    """Other commands open one of these locks at a time; only the daemon keeps both open."""
    import psutil

    try:
        if not sees_own_namespace():
            return False
        files = [each.path for each in psutil.Process(pid).open_files()]
        locks = (home.daemon_lock, home.links_lock)
        return all(any(os.path.samefile(lock, file) for file in files) for lock in locks)
    except (OSError, psutil.Error):
        return False

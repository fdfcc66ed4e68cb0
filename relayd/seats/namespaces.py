"""This module tells a restarted container from one that still runs beside ours on the same home.

Neither shows us its processes. So the long-lived ones lock a file that is named after their pid
namespace, and the kernel drops those locks when the container ends.
"""

import fcntl
import os
from contextlib import suppress

from relayd.common.home import Home
from relayd.system.processes import pid_scope, stat


def hold_namespace_lock(home: Home) -> None:
    """Hold it until this process ends, also if it replaces itself with another program."""
    if namespace := pid_scope()[1]:
        with suppress(OSError):  # There may be no home yet.
            lock = os.open(_path(home, namespace), os.O_RDONLY | os.O_CREAT, 0o600)
            fcntl.flock(lock, fcntl.LOCK_SH)
            os.set_inheritable(lock, True)


def has_ended(home: Home, namespace: str, started: float) -> bool:
    """Whether ours began after that process of another namespace, where no lock is held now."""
    try:
        first = stat(1)
        if namespace == pid_scope()[1] or first is None or first.started <= started:
            return False
        with open(_path(home, namespace), "rb") as lock:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except OSError as error:
        return isinstance(error, FileNotFoundError)
    return True


def _path(home: Home, namespace: str) -> str:
    return home / f"namespace-{''.join(filter(str.isdigit, namespace))}.lock"

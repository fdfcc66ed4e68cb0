"""This module defines what a running daemon says of itself, and the options that it is started
with.
"""

import os
import time
from typing import Self

import msgspec

import relayd
from relayd.common.home import Home
from relayd.common.locks import is_locked

FAILURE_FILE = "daemon.failure"  # why it last failed, for an `up` that cannot see its stderr


class DaemonOptions(msgspec.Struct, frozen=True):
    listen: str | None = None  # HOST:PORT for links over direct TCP
    http: str | None = None  # HOST:PORT for the API over loopback TCP


class DaemonRecord(msgspec.Struct, frozen=True):
    """Every release must be able to read every other's, in order to replace that daemon."""

    pid: int
    version: str
    started_at: float = 0.0
    options: DaemonOptions = DaemonOptions()
    build: str | None = None  # as it was on disk at the start; version 0.1.0 gives none

    @classmethod
    def of_this_process(cls, options: DaemonOptions) -> Self:
        from relayd.daemon.build import installed_build

        return cls(os.getpid(), relayd.__version__, time.time(), options, installed_build())

    def outdated(self) -> str | None:
        """How the daemon differs from the code that is installed here, if it does."""
        from relayd.daemon.build import installed_build

        if self.version != relayd.__version__:
            return f"The daemon is version {self.version}, and this command {relayd.__version__}."
        if self.build and self.build != installed_build():
            return "The daemon runs another build: relayd was changed or reinstalled under it."
        return None


def version_warning(home: Home) -> str | None:
    """After an upgrade the old daemon cannot write the store, and nothing else would say so."""
    daemon = running_daemon(home)
    if daemon is None or daemon.version == relayd.__version__:
        return None
    return f"relayd: {daemon.outdated()} Mail may wait until `relayd up` replaces it."


def running_daemon(home: Home) -> DaemonRecord | None:
    """The daemon, once it serves. The lock says that it is alive, whatever a stale file says."""
    if not is_locked(home.daemon_lock):
        return None
    try:
        with open(home.daemon_record, "rb") as file:
            return msgspec.json.decode(file.read(), type=DaemonRecord)
    except (FileNotFoundError, ValueError):
        return None

"""What a running daemon says of itself, and the options that it is started with."""

import msgspec

from relayd.home import Home
from relayd.locks import is_locked

FAILURE_FILE = "daemon.failure"  # why it last failed, for an `up` that cannot see its stderr


class Options(msgspec.Struct, frozen=True):
    listen: str | None = None  # HOST:PORT for links over direct TCP
    http: str | None = None  # HOST:PORT for the API over loopback TCP


class Record(msgspec.Struct, frozen=True):
    """Every release must be able to read every other's, in order to replace that daemon."""

    pid: int
    version: str
    started_at: float = 0.0
    options: Options = Options()


def running_daemon(home: Home) -> Record | None:
    """The daemon, once it serves. The lock says that it is alive, whatever a stale file says."""
    if not is_locked(home.daemon_lock):
        return None
    try:
        with open(home.daemon_record, "rb") as file:
            return msgspec.json.decode(file.read(), type=Record)
    except (FileNotFoundError, ValueError):
        return None

"""This module notifies waiting processes of a commit, by named pipes. That is only a hint."""

import errno
import os
import time
from contextlib import suppress

_ABANDONED_S = 3600


def notify(folder: str, *, skip: str | None = None) -> None:
    # The commit has happened, so no failure here may look as if it had not.
    with suppress(OSError):
        for entry in os.listdir(folder):
            path = os.path.join(folder, entry)
            with suppress(OSError):
                if not entry.startswith("."):
                    if path != skip:
                        _notify_one(path)
                elif os.stat(path).st_mtime < time.time() - _ABANDONED_S:
                    os.unlink(path)  # Its listener was killed before it could rename it.


def _notify_one(path: str) -> None:
    try:
        pipe = os.open(path, os.O_WRONLY | os.O_NONBLOCK)
    except OSError as error:
        if error.errno == errno.ENXIO:  # its listener was killed
            os.unlink(path)
        raise
    try:
        os.write(pipe, b"!")
    finally:
        os.close(pipe)


class CommitListener:
    """This is one process's named pipe, which becomes readable after a commit."""

    def __init__(self, folder: str) -> None:
        os.makedirs(folder, mode=0o700, exist_ok=True)
        name = f"{os.getpid()}-{os.urandom(4).hex()}"
        self.path = os.path.join(folder, name)
        # Hidden until it is open, or a ringer would take it for a dead listener's.
        hidden = os.path.join(folder, f".{name}")
        os.mkfifo(hidden, 0o600)
        self._pipe = os.open(hidden, os.O_RDWR | os.O_NONBLOCK)
        os.rename(hidden, self.path)

    def fileno(self) -> int:
        return self._pipe

    def clear(self) -> None:
        with suppress(BlockingIOError):
            os.read(self._pipe, 65536)

    def wait(self, seconds: float) -> None:
        import select

        select.select([self._pipe], [], [], seconds)
        self.clear()

    def close(self) -> None:
        with suppress(FileNotFoundError):
            os.unlink(self.path)
        os.close(self._pipe)

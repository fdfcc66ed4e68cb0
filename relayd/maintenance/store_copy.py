"""This module makes private copies of a store, while others write to it."""

import os
import shutil
from collections.abc import Iterator
from contextlib import contextmanager

import apsw

from relayd.common.home import Home
from relayd.common.locks import locked
from relayd.common.progress import Progress
from relayd.system.disk import flush
from relayd_sync.storage.database import Database

_PAGES_PER_STEP = 2000


@contextmanager
def scratch_home(home: Home, purpose: str) -> Iterator[Home]:
    """A temporary home inside the real one, whose disk has room where /tmp may be memory."""
    inner = Home(home / f"{purpose}.partial")
    with locked(home / f"{purpose}.lock"):
        shutil.rmtree(inner.path, ignore_errors=True)  # left by a process that was killed
        inner.create()
        try:
            yield inner
        finally:
            shutil.rmtree(inner.path, ignore_errors=True)


def copy_store(source: apsw.Connection, path: str, progress: Progress) -> Database:
    """Page by page, so that damage is copied too, and can be found in the copy."""
    os.close(os.open(path, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600))
    copy = Database(path)
    try:
        with source:  # one snapshot throughout, or each commit would start the copy again
            source.execute("SELECT count(*) FROM sqlite_schema").fetchall()
            with copy.connection.backup("main", source, "main") as backup:
                while not backup.done:
                    backup.step(_PAGES_PER_STEP)
                    progress("Copying", backup.page_count - backup.remaining, backup.page_count)
        copy.run("PRAGMA journal_mode=DELETE")  # one file, which a read-only disk can serve
    except BaseException:
        copy.close()
        raise
    return copy


def flush_folder(path: str) -> None:
    """Make the renames in a folder survive a power cut."""
    descriptor = os.open(path, os.O_RDONLY)
    try:
        flush(descriptor)
    finally:
        os.close(descriptor)

"""A backup is a copy of the store, with one more table that holds the node's key."""

import glob
import hashlib
import os
import time
from contextlib import closing
from typing import Annotated

import apsw
import msgspec

from relayd.common import config
from relayd.common.home import Home
from relayd.common.locks import locked
from relayd.common.progress import Progress, no_progress
from relayd.common.times import parse_duration, rfc3339
from relayd.maintenance import backup_store
from relayd.maintenance.disk_space import require_space, store_bytes
from relayd.maintenance.file_check import FileCensus, count_files
from relayd.maintenance.store_copy import copy_store, flush_folder
from relayd.store import projections
from relayd.store.node import Node
from relayd_auth.errors import BadInput, NotFound, Refused, RelaydError
from relayd_auth.keys import KEY_BYTES
from relayd_sync.storage.database import Database


class BackupSettings(config.ConfigSection, frozen=True):
    automatic: bool = True
    every: str = "1d"
    keep: Annotated[int, msgspec.Meta(ge=1)] = 3

    def __post_init__(self) -> None:
        try:
            too_short = parse_duration(self.every) < 1
        except BadInput:
            too_short = True
        if too_short:
            raise ValueError('`every` must be a duration of 1s or more, such as "12h" or "1d"')


class BackupMetadata(msgspec.Struct):
    seed: Annotated[bytes, msgspec.Meta(min_length=KEY_BYTES, max_length=KEY_BYTES)]
    made_ms: int
    fingerprint: bytes


class Backup(msgspec.Struct):
    file: str
    made_at: str
    events: int
    size: int
    files: FileCensus  # They are not in the backup.


def settings(home: Home) -> BackupSettings:
    return config.section(home, "backup", BackupSettings)


def back_up(node: Node, file: str | None = None, progress: Progress = no_progress) -> Backup:
    """With no file, it joins those kept in the home, and the oldest are deleted."""
    home = node.home
    with locked(home / "backup.lock"):
        if file is not None:
            return _write(node, _destination(node, file), progress)
        keep = settings(home).keep
        made = _write(node, backup_store.next_path(home), progress)
        for old in backup_store.list_backups(home)[:-keep]:
            os.unlink(old)
        backup_store.clear_failure(home)
        return made


def back_up_if_due(home: Home) -> Backup | None:
    """Due by the last backup's age, not the daemon's, which a laptop restarts all the time."""
    chosen, last = settings(home), backup_store.latest(home)
    age = abs(time.time() - os.path.getmtime(last)) if last else float("inf")
    if not chosen.automatic or age < parse_duration(chosen.every):
        return None
    with closing(Node.open(home)) as node:
        saved = _read_metadata(last) if last else None
        if not node.last_pos() or (saved and saved.fingerprint == _fingerprint(node.db)):
            return None
        return back_up(node)


def open_backup(path: str) -> tuple[Database, BackupMetadata]:
    if not os.path.isfile(path):
        raise NotFound(f"There is no file {path}.", "Name one that `relayd backup` wrote.")
    try:
        db = Database(path)
        packed = db.value("SELECT label FROM backup")
        return db, msgspec.msgpack.decode(packed, type=BackupMetadata)
    except (apsw.Error, ValueError, TypeError) as error:
        raise BadInput(
            f"{path} is not a relayd backup, or cannot be read ({error}).",
            "Name another file that `relayd backup` wrote.",
        ) from None


def _read_metadata(path: str) -> BackupMetadata | None:
    try:
        db, label = open_backup(path)
    except (BadInput, NotFound):
        return None
    db.close()
    return label


def _destination(node: Node, file: str) -> str:
    path = os.path.abspath(file)
    if os.path.isdir(path):
        path = os.path.join(path, f"{node.name}-{backup_store.timestamp()}.relayd")
    elif file.endswith(os.sep) or not os.path.isdir(os.path.dirname(path)):
        raise BadInput(f"There is no folder for {file}.", "Create it, or name another place.")
    if os.path.lexists(path):
        label = _read_metadata(path)
        if label is None or label.seed != node.key.seed:
            raise Refused(f"{path} exists, and is not a backup of this node.", "Name a new file.")
    return path


def _write(node: Node, path: str, progress: Progress) -> Backup:
    folder = os.path.dirname(path)
    # Only a killed process leaves one, and the lock says that none of this node's is at work.
    _remove_partial(f"{glob.escape(backup_store.folder(node.home))}/*.relayd")
    _remove_partial(f"{glob.escape(os.path.join(folder, node.name))}-{'[0-9]' * 8}T*Z.relayd")
    _remove_partial(glob.escape(path))
    require_space(folder, store_bytes(node.db.connection), "a backup", node.home)
    partial, made_ms = f"{path}.{os.urandom(4).hex()}.partial", node.now_ms()
    try:
        with closing(copy_store(node.db.connection, partial, progress)) as copy:
            # Or copies of a damaged store would push out the good backups, one a day.
            progress("Checking the file", 0, None)
            if (found := copy.value("PRAGMA quick_check(1)")) != "ok":
                raise RelaydError(
                    f"The store is damaged, so it was not backed up: {found}",
                    "Run `relayd verify`.",
                )
            label = BackupMetadata(node.key.seed, made_ms, _fingerprint(copy))
            copy.run("CREATE TABLE backup AS SELECT ? AS label", msgspec.msgpack.encode(label))
            events = copy.value("SELECT count(*) FROM events")
        os.replace(partial, path)
    finally:
        _remove_partial(glob.escape(path))
    flush_folder(folder)
    if folder != backup_store.folder(node.home):
        backup_store.record_elsewhere(node.home, path)  # so that `erase` can name it
    files = count_files(node, node.home.files)
    return Backup(path, rfc3339(made_ms), events, os.path.getsize(path), files)


def _remove_partial(pattern: str) -> None:
    """Remove the unfinished copies of the backups that match, with SQLite's files beside them."""
    for path in glob.glob(f"{pattern}.{'[0-9a-f]' * 8}.partial*"):
        os.unlink(path)


def _fingerprint(db: Database) -> bytes:
    """Of all that is worth keeping. The tips in `branches` stand for the whole log."""
    skipped = {"events", "nonces", *projections.derived_tables()}
    digest = hashlib.sha256()
    with db.snapshot():
        for table in db.column(
            "SELECT name FROM pragma_table_list"
            " WHERE type = 'table' AND name NOT GLOB 'sqlite_*' ORDER BY name"
        ):
            if table not in skipped:
                for row in db.connection.execute(f"SELECT * FROM {table}"):
                    digest.update(msgspec.msgpack.encode((table, row)))
    return digest.digest()

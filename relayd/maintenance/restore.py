"""This module restores a backup. Nothing is touched until a checked copy of it is ready."""

import os
import tempfile
from contextlib import ExitStack, closing, suppress

import apsw
import msgspec

from relayd.common.home import Home
from relayd.common.locks import locked
from relayd.common.names import short_id
from relayd.common.progress import Progress, no_progress
from relayd.common.times import rfc3339
from relayd.daemon import lifecycle
from relayd.daemon.process import OFF
from relayd.daemon.record import DaemonRecord, running_daemon
from relayd.maintenance import backup_store
from relayd.maintenance.backups import open_backup
from relayd.maintenance.disk_space import require_space
from relayd.maintenance.file_check import FileCensus, count_files
from relayd.maintenance.restore_erasures import keep_erased
from relayd.maintenance.store_copy import copy_store, flush_folder, scratch_home
from relayd.maintenance.verify import find_damage, rebuild_tables
from relayd.schedules.table import doubt_overdue
from relayd.search import index
from relayd.seats.caller import Caller, refuse_agents
from relayd.store.node import Node
from relayd.system.clock import wait_until
from relayd_auth.errors import BadInput, NotFound, Refused, RelaydError
from relayd_auth.keys import SigningKey
from relayd_sync.storage.database import Database

_WAIT_FOR_COMMANDS_S = 3.0


class RestoreResult(msgspec.Struct):
    file: str
    node: str
    made_at: str
    events: int
    grants: int  # programs' keys that the backup admits, whether or not they were revoked since
    files: FileCensus  # Restoring neither adds nor removes one.
    set_aside: str | None = None  # the folder that holds the replaced store
    restarted: bool = False


def restore(
    home: Home, caller: Caller, file: str | None = None, progress: Progress = no_progress
) -> RestoreResult:
    refuse_agents(home, caller, "restore a backup")
    path = backup_store.latest(home) if file is None else os.path.abspath(file)
    if path is None:
        raise NotFound(
            f"There is no backup in {backup_store.folder(home)}.", "Name one: relayd restore FILE"
        )
    with ExitStack() as stack:
        backup, label = open_backup(path)
        stack.callback(backup.close)
        key = SigningKey(label.seed)
        _require_same_node(home, key, path)
        home.create()
        staged = stack.enter_context(scratch_home(home, "restore"))
        require_space(home.path, 2 * os.path.getsize(path), "the restored store")
        key.save(staged.key)
        try:
            copy_store(backup.connection, staged.store, progress).close()
            with closing(Node.open(staged)) as node:
                if found := find_damage(node, progress):
                    raise _unusable(home, path, found[0])
                events = _prepare(node, home, progress)
                grants = node.db.value("SELECT count(*) FROM grants")
                made_at, files = rfc3339(label.made_ms), count_files(node, home.files)
                restored = RestoreResult(path, node.name, made_at, events, grants, files)
        except (apsw.CorruptError, apsw.NotADBError) as error:
            raise _unusable(home, path, f"The file is damaged ({error}).") from None
        daemon = running_daemon(home)
        try:
            with locked(home / "up.lock"):
                lifecycle.stop(home)
                restored.set_aside = _swap(home, staged)
        except RelaydError:
            with suppress(RelaydError, apsw.Error):  # the first failure is the one to tell
                _restart(home, daemon)
            raise
    restored.restarted = _restart(home, daemon)
    return restored


def _require_same_node(home: Home, key: SigningKey, path: str) -> None:
    try:
        own = SigningKey.load(home.key).public
    except (FileNotFoundError, RelaydError):
        return  # the key is lost too, which is what a backup is for
    if own != key.public:
        raise Refused(
            f"{path} is a backup of another node: {short_id(key.public)}, not {short_id(own)}.",
            f"To become that node, run `relayd down`, move {home.path} away, and restore again.",
        )


def _unusable(home: Home, path: str, why: str) -> BadInput:
    earlier = [each for each in backup_store.list_backups(home) if each != path]
    return BadInput(
        f"The backup {path} cannot be used, so nothing was changed. {why}",
        f"Try another: relayd restore {earlier[-1] if earlier else 'FILE'}",
    )


def _prepare(node: Node, home: Home, progress: Progress) -> int:
    with node.transaction():
        node.db.run("DROP TABLE backup")
        # Peers may hold later events of our streams, so going on with one would fork it.
        node.db.run("UPDATE writers SET branch = NULL")
        node.db.run("DELETE FROM invitations")  # any of them may have been used since
        doubt_overdue(node)
        events = rebuild_tables(node, progress)
        keep_erased(node, home)
    node.db.run("PRAGMA journal_mode=WAL")
    return events


def _swap(home: Home, staged: Home) -> str | None:
    """A crash part-way leaves no store or no key, and `restore` fixes both."""
    if not wait_until(lambda: not _is_open_elsewhere(home.store), _WAIT_FOR_COMMANDS_S):
        raise Refused(
            "Another relayd command has the store open, so nothing was changed.",
            "End any `relayd wait`, `watch` or `sync`, and restore again.",
        )
    files = (home.store, f"{home.store}-wal", f"{home.store}-shm")
    aside = None
    if replaced := [file for file in files if os.path.lexists(file)]:
        aside = tempfile.mkdtemp(prefix=f"replaced-{backup_store.timestamp()}-", dir=home.path)
        for file in replaced:
            os.rename(file, os.path.join(aside, os.path.basename(file)))
        flush_folder(aside)
    index.discard(home)  # events will arrive again in another order
    os.rename(staged.store, home.store)
    os.replace(staged.key, home.key)
    flush_folder(home.path)
    return aside


def _is_open_elsewhere(store: str) -> bool:
    """Such a process would go on with the replaced file, and its mail would never leave."""
    if not os.path.exists(store):
        return False
    try:
        with closing(Database(store)) as probe:
            probe.connection.set_busy_handler(None)
            probe.run("PRAGMA locking_mode=EXCLUSIVE; BEGIN IMMEDIATE; ROLLBACK")
    except apsw.Error as error:  # any other means that it is damaged
        return isinstance(error, apsw.BusyError)
    return False


def _restart(home: Home, daemon: DaemonRecord | None) -> bool:
    if daemon:
        with closing(Node.open(home)) as node:
            lifecycle.start(node, daemon.options.listen or OFF, daemon.options.http or OFF)
    return daemon is not None

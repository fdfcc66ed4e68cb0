"""Going back to a backup. Nothing is touched until a checked copy of it is ready."""

import os
import tempfile
from contextlib import ExitStack, closing, suppress

import apsw
import msgspec

from relayd.daemon import lifecycle
from relayd.daemon.process import OFF, wait_until
from relayd.daemon.record import Record, running_daemon
from relayd.home import Home
from relayd.locks import locked
from relayd.names import short_id
from relayd.node import Node
from relayd.search import index
from relayd.times import rfc3339
from relayd.upkeep import shelf
from relayd.upkeep.backups import open_backup
from relayd.upkeep.copies import copy_store, flush_folder, scratch
from relayd.upkeep.progress import Progress, unwatched
from relayd.upkeep.verifying import damage, make_tables
from relayd_auth.errors import BadInput, NotFound, Refused, RelaydError
from relayd_auth.keys import SigningKey
from relayd_sync.database import Database

_COMMANDS_END_S = 3.0


class Restored(msgspec.Struct):
    file: str
    node: str
    made_at: str
    events: int
    grants: int  # programs' keys that the backup admits, whether or not they were revoked since
    set_aside: str | None = None  # the folder that holds the replaced store
    restarted: bool = False


def restore(home: Home, file: str | None = None, progress: Progress = unwatched) -> Restored:
    path = shelf.latest(home) if file is None else os.path.abspath(file)
    if path is None:
        raise NotFound(
            f"There is no backup in {shelf.folder(home)}.", "Name one: relayd restore FILE"
        )
    with ExitStack() as stack:
        backup, label = open_backup(path)
        stack.callback(backup.close)
        key = SigningKey(label.seed)
        _require_same_node(home, key, path)
        home.create()
        staged = stack.enter_context(scratch(home, "restore"))
        key.save(staged.key)
        try:
            copy_store(backup.connection, staged.store, progress).close()
            with closing(Node.open(staged)) as node:
                if found := damage(node, progress):
                    raise _unusable(home, path, found[0])
                events = _prepare(node, progress)
                grants = node.db.value("SELECT count(*) FROM grants")
                restored = Restored(path, node.name, rfc3339(label.made_ms), events, grants)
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
    earlier = [each for each in shelf.kept(home) if each != path]
    return BadInput(
        f"The backup {path} cannot be used, so nothing was changed. {why}",
        f"Try another: relayd restore {earlier[-1] if earlier else 'FILE'}",
    )


def _prepare(node: Node, progress: Progress) -> int:
    with node.transaction():
        node.db.run("DROP TABLE backup")
        # Peers may hold later events of our streams, so going on with one would fork it.
        node.db.run("UPDATE writers SET branch = NULL")
        node.db.run("DELETE FROM invitations")  # any of them may have been used since
        events = make_tables(node, progress)
    node.db.run("PRAGMA journal_mode=WAL")
    return events


def _swap(home: Home, staged: Home) -> str | None:
    """A crash part-way leaves no store or no key, and `restore` mends both."""
    if not wait_until(lambda: not _is_open_elsewhere(home.store), _COMMANDS_END_S):
        raise Refused(
            "Another relayd command has the store open, so nothing was changed.",
            "End any `relayd wait`, `watch` or `sync`, and restore again.",
        )
    files = (home.store, f"{home.store}-wal", f"{home.store}-shm")
    aside = None
    if replaced := [file for file in files if os.path.lexists(file)]:
        aside = tempfile.mkdtemp(prefix=f"replaced-{shelf.stamp()}-", dir=home.path)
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


def _restart(home: Home, daemon: Record | None) -> bool:
    if daemon:
        with closing(Node.open(home)) as node:
            lifecycle.start(node, daemon.options.listen or OFF, daemon.options.http or OFF)
    return daemon is not None

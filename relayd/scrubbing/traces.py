"""This module removes what a node keeps of an erased event outside its log."""

import glob
import os
import shutil
from contextlib import closing, suppress

from relayd.common.home import Home
from relayd.common.locks import try_lock
from relayd.files.copy_records import remove_copies
from relayd.maintenance import backup_store
from relayd.rooms.directory import rooms_of
from relayd.rooms.files import write_file
from relayd.schedules.table import delete_sender_of
from relayd.search import index
from relayd.store.node import Node
from relayd.wake.notices import forget_lines
from relayd_sync.files.store import FileStore
from relayd_sync.storage.database import Database


def remove_traces(node: Node, events: list[bytes]) -> None:
    """Safe to repeat."""
    query = "SELECT team, sender, node, send_key, room_pos FROM events JOIN messages USING (pos)"
    messages = [row for event in events if (row := node.db.row(f"{query} WHERE id = ?", event))]
    with node.transaction():
        forget_lines(node, set(events))
        for team, seat, author, key, _ in messages:
            if author == node.me:
                delete_sender_of(node, team, seat, key)
        _remove_files(node)
    rooms = {room_pos for *_, room_pos in messages}
    for room in rooms_of(node):
        if room.pos in rooms:
            write_file(node, room, anew=True)
    if messages:
        _discard_index(node.home)


def _remove_files(node: Node) -> None:
    """A file stays while an event that is not erased names it too."""
    for sha256 in node.db.column(
        "SELECT sha256 FROM erased_files e"
        " WHERE NOT EXISTS (SELECT 1 FROM attachments a WHERE a.sha256 = e.sha256)"
    ):
        remove_copies(node.home, sha256)
        FileStore(node.home.files).remove(sha256)
    node.db.run("DELETE FROM erased_files")


def _discard_index(home: Home) -> None:
    """Words cannot be taken out of the index, so it is made again."""
    with suppress(*index.CORRUPTION_ERRORS), closing(Database(home.search_index)) as db:
        db.run("BEGIN EXCLUSIVE")  # so that no writer has a journal of old pages
        index.discard(home)
        return
    index.discard(home)


def remove_unfinished_copies(home: Home) -> str | None:
    """Remove the copies of the store that killed commands left. Return one that still runs."""
    for command in ("backup", "verify", "restore"):
        if (lock := try_lock(home / f"{command}.lock")) is None:
            return command
        try:
            shutil.rmtree(home / f"{command}.partial", ignore_errors=True)
            if command == "backup":
                for path in glob.glob(f"{glob.escape(backup_store.folder(home))}/*.partial*"):
                    os.unlink(path)
        finally:
            os.close(lock)
    return None

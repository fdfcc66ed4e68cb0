"""This module finds the backups that still hold an erased text. It changes none of them."""

import glob
import os
from collections.abc import Collection
from contextlib import closing

import apsw

from relayd.common.home import Home
from relayd.maintenance import backup_store
from relayd.schedules.table import HAS_SENT
from relayd.scrubbing.tables import ScrubStage
from relayd.store.node import Node


def backups_holding(node: Node, events: Collection[bytes]) -> dict[str, set[bytes]]:
    """By path, with those of the events that it holds. A store that `restore` set aside counts."""
    query = "SELECT send_key FROM events JOIN messages USING (pos) WHERE id = ?"
    home, send_keys = node.home, {event: node.db.value(query, event) for event in events}
    stores = {path: path for path in backup_store.list_backups(home)}
    stores |= {path: path for path in backup_store.list_elsewhere(home)}
    for folder in sorted(glob.glob(f"{glob.escape(home.path)}/replaced-*")):
        stores[folder] = Home(folder).store
    return {path: held for path, store in stores.items() if (held := _held(store, send_keys))}


def _held(store: str, events: dict[bytes, str | None]) -> set[bytes]:
    try:
        with closing(apsw.Connection(store, flags=apsw.SQLITE_OPEN_READONLY)) as db:
            query = "SELECT 1 FROM events WHERE id = ?1"
            if db.table_exists("main", "scrubs"):  # until then a stub's text is in free pages
                query += " AND NOT EXISTS (SELECT 1 FROM scrubs WHERE event = ?1"
                query += f" AND stage >= {ScrubStage.clean:d})"
            found = {event for event in events if db.execute(query, (event,)).fetchall()}
            if db.table_exists("main", "schedules"):  # one may have had the text before it was sent
                query = f"SELECT 1 FROM schedules WHERE {HAS_SENT}"
                found |= {each for each, key in events.items() if db.execute(query, (key,)).get}
            return found
    except apsw.Error:  # one that cannot be read may hold anything
        return set(events) if os.path.exists(store) else set()

"""This module finds the backups that still hold an erased text. It changes none of them."""

import glob
import os
from collections.abc import Collection
from contextlib import closing

import apsw

from relayd.common.home import Home
from relayd.maintenance import backup_store
from relayd.scrubbing.tables import ScrubStage


def backups_holding(home: Home, events: Collection[bytes]) -> dict[str, set[bytes]]:
    """By path, with those of the events that it holds. A store that `restore` set aside counts."""
    stores = {path: path for path in backup_store.list_backups(home)}
    stores |= {path: path for path in backup_store.list_elsewhere(home)}
    for folder in sorted(glob.glob(f"{glob.escape(home.path)}/replaced-*")):
        stores[folder] = Home(folder).store
    return {path: held for path, store in stores.items() if (held := _held(store, events))}


def _held(store: str, events: Collection[bytes]) -> set[bytes]:
    try:
        with closing(apsw.Connection(store, flags=apsw.SQLITE_OPEN_READONLY)) as db:
            query = "SELECT 1 FROM events WHERE id = ?1"
            if db.table_exists("main", "scrubs"):  # until then a stub's text is in free pages
                query += " AND NOT EXISTS (SELECT 1 FROM scrubs WHERE event = ?1"
                query += f" AND stage >= {ScrubStage.clean:d})"
            return {event for event in events if db.execute(query, (event,)).fetchall()}
    except apsw.Error:  # one that cannot be read may hold anything
        return set(events) if os.path.exists(store) else set()

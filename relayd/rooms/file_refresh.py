"""This module keeps the rooms' files current when a command, not the daemon, changes the store.

Every command loads it, so it imports the writer only once a room has changed.
"""

from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import apsw

from relayd.store.node import Node

_ROOM_CHANGED_SINCE = """
SELECT 1 FROM events LEFT JOIN messages USING (pos)
WHERE EXISTS (SELECT 1 FROM rooms) AND pos > ? AND (
    kind IN ('room.open', 'mail.retract') OR room_pos IS NOT NULL OR id IN (
        SELECT replaced_by FROM messages
        WHERE room_pos IS NOT NULL AND (retracted OR replaced_by IS NOT NULL)
    )
) LIMIT 1
"""


@contextmanager
def refreshing_room_files(node: Node, warn: Callable[[str], None]) -> Iterator[None]:
    """On leaving, write the files if a room has changed meanwhile, through any connection."""
    start = 0
    # A damaged store is for the command itself to report, and a later post catches the files up.
    with suppress(apsw.Error):
        start = node.last_pos()
    try:
        yield
    finally:
        with suppress(apsw.Error):
            if node.db.value(_ROOM_CHANGED_SINCE, start):
                from relayd.rooms.files import update_room_files

                update_room_files(node, warn)

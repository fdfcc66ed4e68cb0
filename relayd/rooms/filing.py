"""The daemon's upkeep of the rooms' files. It is apart so that commands need no asyncio."""

import asyncio
import logging
from functools import partial

from relayd.node import Node
from relayd.rooms.directory import Room, rooms_of
from relayd.rooms.files import extend
from relayd_sync.worker import Worker

logger = logging.getLogger("relayd")

_GATHER_S = 0.2


def _newest_posts(node: Node) -> dict[Room, int | None]:
    query = "SELECT max(pos) FROM messages WHERE room_pos = ?"
    return {room: node.db.value(query, room.pos) for room in rooms_of(node)}


async def keep_files(store: Worker[Node]) -> None:
    written: dict[Room, int | None] = {}
    while True:
        seen = store.changed.count
        try:
            for room, newest in (await store.read(_newest_posts)).items() - written.items():
                while await store.read(partial(extend, room=room)):
                    pass
                written[room] = newest
        except Exception as error:
            logger.warning("cannot write a room's file: %r", error)
            await asyncio.sleep(60)
            continue
        await store.changed.after(seen)
        await asyncio.sleep(_GATHER_S)

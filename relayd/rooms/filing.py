"""The daemon's upkeep of the rooms' files. It is apart so that commands need no asyncio."""

from functools import partial

from relayd.daemon.repeating import on_each_change
from relayd.node import Node
from relayd.rooms.directory import Room, rooms_of
from relayd.rooms.files import extend
from relayd_sync.worker import Worker

_GATHER_S = 0.2


def _newest_posts(node: Node) -> dict[Room, int | None]:
    query = "SELECT max(pos) FROM messages WHERE room_pos = ?"
    return {room: node.db.value(query, room.pos) for room in rooms_of(node)}


async def keep_files(store: Worker[Node]) -> None:
    written: dict[Room, int | None] = {}

    async def write() -> None:
        for room, newest in (await store.read(_newest_posts)).items() - written.items():
            while await store.read(partial(extend, room=room)):
                pass
            written[room] = newest

    await on_each_change(store.changed, write, "cannot write a room's file", gather_s=_GATHER_S)

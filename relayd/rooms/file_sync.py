"""The daemon keeps the rooms' files up to date here.

It is apart so that commands need no asyncio.
"""

from functools import partial

from relayd.daemon.runtime import Runtime
from relayd.rooms.directory import Room, rooms_of
from relayd.rooms.files import extend, withdrawn_posts
from relayd.store.node import Node

_DEBOUNCE_S = 0.2


def _versions(node: Node) -> dict[Room, tuple[int, int]]:
    """Each room's newest post, and how many were withdrawn."""
    query = "SELECT ifnull(max(pos), 0) FROM messages WHERE room_pos = ?"
    newest = {room: node.db.value(query, room.pos) for room in rooms_of(node)}
    return {room: (pos, withdrawn_posts(node, room, pos)) for room, pos in newest.items()}


def start_room_files(runtime: Runtime) -> None:
    store = runtime.store
    written: dict[Room, tuple[int, int]] = {}
    expiries: dict[Room, int] = {}

    async def write() -> float | None:
        versions, now_ms = await store.read(lambda node: (_versions(node), node.now_ms()))
        for room, version in versions.items():
            if written.get(room) != version or 0 < expiries[room] <= now_ms:
                while not (extent := await store.read(partial(extend, room=room))):
                    pass
                written[room], expiries[room] = version, extent.until_ms
        waits = ((expiries[room] - now_ms) / 1000 for room in versions if expiries[room])
        return min(waits, default=None)

    runtime.jobs.start("writing room files", write, on=store.changed, gather_s=_DEBOUNCE_S)

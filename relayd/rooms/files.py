"""This module keeps each room as a Markdown file, in this node's order of arrival.

A file's last line says how far it has got, so it needs no other record. One that was deleted, cut
short or edited at its end is made again from the log, as is one with a post withdrawn since.
"""

import os
import re
from collections.abc import Callable
from datetime import datetime
from typing import BinaryIO

import msgspec

from relayd.common.locks import locked
from relayd.common.names import make_name, short_id
from relayd.common.text import escape_controls
from relayd.common.times import local_time
from relayd.mail.messages import Message, arrivals
from relayd.mail.rendering import sender_of
from relayd.rooms.directory import Room, rooms_of
from relayd.store.node import Node

_END = re.compile(rb"\n<!-- ([0-9a-f]{64})(?: withdrawn=(\d+))?(?: until=(\d+))? -->\n\Z")


class FileCheckpoint(msgspec.Struct):
    """A checkpoint says what a file holds up to one of its marks."""

    pos: int
    withdrawn: int = 0  # how many posts are marked as retracted or replaced
    until_ms: int = 0  # when the next post expires, if any does


def path_of(node: Node, room: Room) -> str:
    name = make_name(room.name, "room")[:40].lstrip(".")
    return os.path.join(node.home / "rooms", f"{name}-{short_id(room.id)}.md")


def withdrawn_posts(node: Node, room: Room, through: int, after: int = 0) -> int:
    count: int = node.db.value(
        "SELECT count(*) FROM messages WHERE room_pos = ? AND pos > ? AND pos <= ?"
        " AND NOT is_copy AND (retracted OR replaced_by IS NOT NULL)",
        *(room.pos, after, through),
    )
    return count


def _section(post: Message, extent: FileCheckpoint) -> str:
    stale = f" [{post.stale}; do not act on it]" if post.stale else ""
    # Quoted, so that no line of a body can pass for a heading or an end mark.
    body = "".join(f"> {line}".rstrip() + "\n" for line in escape_controls(post.body).splitlines())
    body += "".join(f"> Attached: {each.name}\n" for each in post.attachments)
    counts = {"withdrawn": extent.withdrawn, "until": extent.until_ms}
    mark = post.id + "".join(f" {name}={value}" for name, value in counts.items() if value)
    return f"\n## {sender_of(post)}, {local_time(post.sent_at)}{stale}\n\n{body}\n<!-- {mark} -->\n"


def _with_post(extent: FileCheckpoint, pos: int, post: Message, withdrawn: int) -> FileCheckpoint:
    until = extent.until_ms
    if post.expires_at and not post.stale:
        expires = round(datetime.fromisoformat(post.expires_at).timestamp() * 1000)
        until = min(until or expires, expires)
    return FileCheckpoint(pos, extent.withdrawn + withdrawn, until)


def _read_checkpoint(node: Node, room: Room, file: BinaryIO) -> FileCheckpoint | None:
    """None if the file must be made again."""
    file.seek(max(0, os.fstat(file.fileno()).st_size - 150))
    end = _END.search(file.read())
    query = "SELECT pos FROM events WHERE id = ?"
    if not end or not (pos := node.db.value(query, bytes.fromhex(end[1].decode()))):
        return None
    found = FileCheckpoint(pos, int(end[2] or 0), int(end[3] or 0))
    has_expired = 0 < found.until_ms <= node.now_ms()
    return None if has_expired or found.withdrawn != withdrawn_posts(node, room, pos) else found


def extend(node: Node, room: Room) -> FileCheckpoint | None:
    """Add some of the posts that the file lacks. Once it lacks none, return what it holds."""
    path = path_of(node, room)
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    with locked(path), open(path, "r+b") as file:
        if (extent := _read_checkpoint(node, room, file)) is None:
            extent = FileCheckpoint(room.pos)
            file.truncate(file.seek(0))
            file.write(f"# {room.name}\n\n<!-- {room.id.hex()} -->\n".encode())
        # The count is the one that the next call checks, or the file would be remade for ever.
        with node.db.snapshot():
            _, posts = arrivals(node, room.team, extent.pos, room.pos)
            counts = [withdrawn_posts(node, room, pos, pos - 1) for pos, _ in posts]
        for (pos, post), withdrawn in zip(posts, counts, strict=True):
            extent = _with_post(extent, pos, post, withdrawn)
            file.write(_section(post, extent).encode())
    return None if posts else extent


def write_file(node: Node, room: Room, *, anew: bool = False) -> str:
    path = path_of(node, room)
    if anew and os.path.exists(path):
        with locked(path):
            os.truncate(path, 0)
    while not extend(node, room):
        pass
    return path


def update_room_files(node: Node, warn: Callable[[str], None]) -> None:
    """For a command that may have added posts with the daemon down. They are stored regardless."""
    try:
        for room in rooms_of(node):
            write_file(node, room)
    except OSError as error:
        warn(f"A room's file cannot be written: {error}. `relayd room file ROOM` tries again.")

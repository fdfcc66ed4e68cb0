"""Each room as a Markdown file that only grows, in this node's order of arrival.

A file's last line says how far it has got, so it needs no other record. One that was deleted, cut
short or edited at its end is made again from the log.
"""

import os
import re
from collections.abc import Callable

from relayd.locks import locked
from relayd.mail.messages import Message, arrivals
from relayd.mail.rendering import sender_of
from relayd.names import make_name, short_id
from relayd.node import Node
from relayd.rooms.directory import Room, rooms_of
from relayd.text import inert

_END = re.compile(rb"\n<!-- ([0-9a-f]{64}) -->\n\Z")


def path_of(node: Node, room: Room) -> str:
    name = make_name(room.name, "room")[:40].lstrip(".")
    return os.path.join(node.home / "rooms", f"{name}-{short_id(room.id)}.md")


def _section(post: Message) -> str:
    # Quoted, so that no line of a body can pass for a heading or an end mark.
    body = "".join(f"> {line}".rstrip() + "\n" for line in inert(post.body).splitlines())
    return f"\n## {sender_of(post)}, {post.sent_at[:19]}Z\n\n{body}\n<!-- {post.id} -->\n"


def extend(node: Node, room: Room) -> bool:
    """Add some of the posts that the file lacks, and return whether there were any."""
    path = path_of(node, room)
    os.makedirs(os.path.dirname(path), mode=0o700, exist_ok=True)
    with locked(path), open(path, "r+b") as file:
        file.seek(max(0, os.fstat(file.fileno()).st_size - 100))
        end = _END.search(file.read())
        pos = end and node.db.value(
            "SELECT pos FROM events WHERE id = ?", bytes.fromhex(end[1].decode())
        )
        if not pos:
            file.truncate(file.seek(0))
            file.write(f"# {room.name}\n\n<!-- {room.id.hex()} -->\n".encode())
        _, posts = arrivals(node, room.team, pos or room.pos, room.pos)
        file.write("".join(_section(post) for _, post in posts).encode())
    return bool(posts)


def write_file(node: Node, room: Room, *, anew: bool = False) -> str:
    path = path_of(node, room)
    if anew and os.path.exists(path):
        with locked(path):
            os.truncate(path, 0)
    while extend(node, room):
        pass
    return path


def catch_up(node: Node, warn: Callable[[str], None]) -> None:
    """For a command that may have added posts with the daemon down. They are stored regardless."""
    try:
        for room in rooms_of(node):
            write_file(node, room)
    except OSError as error:
        warn(f"A room's file cannot be written: {error}. `relayd room file ROOM` tries again.")

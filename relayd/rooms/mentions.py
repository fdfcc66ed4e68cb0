"""This module finds the posts that mention this node's person, and marks them read."""

from typing import NamedTuple

from relayd.mail import inbox
from relayd.mail.tables import UNREAD
from relayd.rooms.directory import Room
from relayd.seats.caller import Actor, user_name
from relayd.seats.events import PERSON_SUFFIX
from relayd.store.node import Node


class Mention(NamedTuple):
    pos: int
    id: str


def unread_mentions(node: Node, team: bytes) -> dict[int, list[Mention]]:
    """By the position of their room, oldest first. Asking takes no seat."""
    rows = node.db.rows(
        "SELECT room_pos, pos, id FROM (SELECT pos, hlc AS sent FROM deliveries"
        f"  WHERE team = ? AND seat = ? AND node = ? AND {UNREAD})"
        " CROSS JOIN messages USING (pos) CROSS JOIN events USING (pos)"
        " WHERE room_pos IS NOT NULL ORDER BY sent, id",
        *(team, user_name() + PERSON_SUFFIX, node.me, node.now_ms()),
    )
    found: dict[int, list[Mention]] = {}
    for room, pos, post in rows:
        found.setdefault(room, []).append(Mention(pos, post.hex()))
    return found


def mark_all_read(person: Actor, room: Room, until: int) -> None:
    """Those that arrived after the position `until` stay unread."""
    unread = unread_mentions(person.node, room.team).get(room.pos, [])
    inbox.mark_read(person, [each.id for each in unread if each.pos <= until])

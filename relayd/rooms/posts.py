"""This module joins, posts to and reads rooms.

Each member has a cursor, in this node's order of arrival.
"""

from collections.abc import Sequence

import msgspec

from relayd.common.names import SHORT_ID
from relayd.mail import inbox, sending
from relayd.mail.messages import LazyMessages, load_all, locate_in
from relayd.mail.sending import Accepted, Draft
from relayd.rooms.audience import woken_by
from relayd.rooms.directory import Room, members, room_of
from relayd.rooms.events import RoomJoined, Wake
from relayd.seats.caller import Actor
from relayd.seats.directory import Seat
from relayd.store.node import Node
from relayd.teams.directory import team_by_id
from relayd_auth.errors import BadInput, NotFound, Refused

TABLES = """
CREATE TABLE room_cursors (
    room BLOB NOT NULL, seat TEXT NOT NULL, pos INTEGER NOT NULL, PRIMARY KEY (room, seat)
) WITHOUT ROWID;
"""
BACKLOG_POSTS = 20  # earlier posts that a new member is given
_NAMES_SHOWN = 20


class UnseenPosts(msgspec.Struct):
    """These posts go to `mark_seen` once they have been written out."""

    messages: LazyMessages
    cursor: int
    remaining: int


def _require_same_team(actor: Actor, room: Room) -> None:
    if room.team != actor.team.id:
        other = team_by_id(actor.node, room.team).name
        raise Refused(
            f"That room is in {other}, and {actor.address} is a seat of {actor.team.name}.",
            f"Take a seat there first: relayd seat claim NAME --team {other}",
        )


def _wake_of(actor: Actor, room: Room) -> Wake | None:
    return next((m.wake for m in members(actor.seats, room) if m.seat == actor.seat), None)


def join(actor: Actor, room: Room, wake: Wake | None = None) -> None:
    """Safe to repeat. With no `wake`, a member keeps what it chose before."""
    _require_same_team(actor, room)
    with actor.node.transaction():
        actor.team.require_membership()
        before = _wake_of(actor, room)
        if (wake := wake or before or "mentions") != before:
            actor.node.record(room.team, RoomJoined(room.id, actor.seat.name, wake))
        row = (room.id, actor.seat.name, _cursor(actor, room))
        actor.node.db.run("INSERT OR IGNORE INTO room_cursors VALUES (?, ?, ?)", *row)


def leave(actor: Actor, room: Room) -> None:
    _require_same_team(actor, room)
    with actor.node.transaction():
        if _wake_of(actor, room):
            actor.node.record(room.team, RoomJoined(room.id, actor.seat.name))


def post(
    actor: Actor,
    room: Room,
    body: str,
    *,
    reply_to: str | None = None,
    key: str | None = None,
    attach: Sequence[str] = (),
) -> Accepted:
    draft = Draft(to=[], body=body, reply_to=reply_to, key=key, attach=list(attach))
    return post_draft(actor, room, draft)


def post_draft(actor: Actor, room: Room, draft: Draft, also_wake: Sequence[Seat] = ()) -> Accepted:
    """Posting joins the room."""
    reply_to = draft.reply_to
    with actor.node.transaction():
        join(actor, room)
        if reply_to is not None and room_of(actor.team, reply_to) != room:
            raise BadInput(
                f"The message {reply_to} is not in this room.",
                "Answer it where it is, with `reply`.",
            )
        nodes = {each.seat.node for each in members(actor.seats, room)} if draft.attach else set()
        woken = list(dict.fromkeys([*also_wake, *woken_by(actor, room, draft.body)]))
        return sending.send_in_room(actor, draft, room.id, woken, sorted(nodes))


def confirmation(sent: Accepted) -> str:
    woken = ", ".join(sent.to) if len(sent.to) <= _NAMES_SHOWN else f"{len(sent.to):,} seats"
    verb = "Already posted" if sent.duplicate else "Posted"
    return f"{verb} {sent.id[:SHORT_ID]}, for the attention of {woken or 'nobody in particular'}."


def _cursor(actor: Actor, room: Room) -> int:
    db = actor.node.db
    kept = db.value(
        "SELECT pos FROM room_cursors WHERE room = ? AND seat = ?", room.id, actor.seat.name
    )
    earlier = "SELECT pos FROM messages WHERE room_pos = ? ORDER BY pos DESC LIMIT 1 OFFSET ?"
    return int((db.value(earlier, room.pos, BACKLOG_POSTS) or 0) if kept is None else kept)


def unseen(actor: Actor, room: Room, limit: int = 0) -> UnseenPosts:
    """Less its own posts, and those that it has read in its inbox."""
    _require_same_team(actor, room)
    db = actor.node.db
    which = (
        "FROM messages WHERE room_pos = ?1 AND pos > ?2 AND NOT (sender = ?3 AND node = ?4)"
        " AND NOT EXISTS (SELECT 1 FROM deliveries d"
        "  WHERE d.pos = messages.pos AND seat = ?3 AND d.node = ?4 AND state >= 3)"
    )
    with db.snapshot():
        start = _cursor(actor, room)
        values = (room.pos, start, actor.seat.name, actor.node.me)
        found = db.column(f"SELECT pos {which} ORDER BY pos LIMIT ?5", *values, limit or -1)
        remaining = db.value(f"SELECT count(*) {which}", *values) - len(found)
        messages = LazyMessages(actor.seats, found, actor.seat.name)
        return UnseenPosts(messages, found[-1] if found else start, remaining)


def first_of(page: UnseenPosts, count: int) -> UnseenPosts:
    """For a caller that has room for only some of a page."""
    if not (rest := page.messages[count:]):
        return page
    return UnseenPosts(page.messages[:count], rest.positions[0] - 1, page.remaining + len(rest))


def mark_seen(actor: Actor, room: Room, page: UnseenPosts) -> None:
    if actor.helper:
        return
    with actor.node.transaction():
        actor.node.db.run(
            "INSERT INTO room_cursors VALUES (?, ?, ?3)"
            " ON CONFLICT DO UPDATE SET pos = max(pos, ?3)",
            *(room.id, actor.seat.name, page.cursor),
        )
        # The page may have been read on another connection.
        inbox.mark_read(actor, LazyMessages(actor.seats, page.messages.positions).ids())


def latest(node: Node, room: Room, limit: int, before: str | None = None) -> LazyMessages:
    """The last posts, or those before one, in display order. It needs no seat; it marks nothing."""
    team = team_by_id(node, room.team)
    edge = (2**63 - 1, b"")
    if before is not None:
        query = "SELECT messages.hlc, id FROM messages JOIN events USING (pos) WHERE pos = ?"
        edge = node.db.row(query, locate_in(team, before).pos)
    newest_first = node.db.column(
        "SELECT pos FROM messages INDEXED BY posts_in_order CROSS JOIN events USING (pos)"
        " WHERE room_pos = ?1 AND messages.hlc <= ?2 AND (messages.hlc, id) < (?2, ?3)"
        " ORDER BY messages.hlc DESC, id DESC LIMIT ?4",
        *(room.pos, *edge, limit or -1),
    )
    return load_all(team, reversed(newest_first))


def following(node: Node, room: Room, limit: int, first: str) -> LazyMessages:
    """A post and those after it, in display order. It needs no seat; it marks nothing."""
    team = team_by_id(node, room.team)
    query = (
        "SELECT messages.hlc, id FROM messages JOIN events USING (pos)"
        " WHERE pos = ? AND room_pos = ?"
    )
    if not (edge := node.db.row(query, locate_in(team, first).pos, room.pos)):
        raise NotFound(f"The message {first} is not in this room.", f"Search for id:{first}.")
    oldest_first = node.db.column(
        "SELECT pos FROM messages INDEXED BY posts_in_order CROSS JOIN events USING (pos)"
        " WHERE room_pos = ?1 AND messages.hlc >= ?2 AND (messages.hlc, id) >= (?2, ?3)"
        " ORDER BY messages.hlc, id LIMIT ?4",
        *(room.pos, *edge, limit),
    )
    return load_all(team, oldest_first)


def last_arrival(node: Node, room: Room) -> int:
    """The position of the post that reached this node last, or 0."""
    return int(node.db.value("SELECT max(pos) FROM messages WHERE room_pos = ?", room.pos) or 0)

"""Messages as they are shown, and finding them. Nothing here marks anything read."""

import math
from collections.abc import Iterable, Iterator
from typing import Literal

import msgspec

from relayd.mail.events import Sent
from relayd.names import id_range, the_one
from relayd.node import Node
from relayd.seats.directory import Seats
from relayd.seats.events import PERSON_MARK
from relayd.teams.directory import Team, team_by_id
from relayd.times import rfc3339
from relayd.waiting import changes
from relayd_auth.errors import NotFound
from relayd_sync import events

Stale = Literal["retracted", "replaced", "expired"]
_decoder = msgspec.msgpack.Decoder(Sent)


class Header(msgspec.Struct, kw_only=True):
    id: str
    team: str
    sender: str = msgspec.field(name="from")
    node: str
    person: bool
    to: list[str]
    tags: list[str]
    subject: str
    summary: str | None
    sent_at: str
    reply_to: str | None
    after_removal: bool
    room: str | None = None  # the id of the room that it was posted in
    replaces: str | None = None
    replaced_by: str | None = None
    expires_at: str | None = None
    stale: Stale | None = None  # such a message is in history, and in no inbox
    imported: str | None = None  # the tool that it comes from

    @property
    def sender_at_node(self) -> str:
        return self.sender if "@" in self.sender else f"{self.sender}@{self.node}"


class Message(Header, kw_only=True):
    body: str


class Located(msgspec.Struct, frozen=True):
    pos: int
    id: bytes
    team: bytes


def locate(node: Node, prefix: str) -> Located:
    """A message of any of this node's teams, by its id or the start of it."""
    return _locate(node, None, prefix, "This node")


def locate_in(team: Team, prefix: str) -> Located:
    """Other teams' messages play no part, so that a caller learns nothing of them."""
    return _locate(team.node, team.id, prefix, f"The team {team.name}")


def _locate(node: Node, team: bytes | None, prefix: str, searched: str) -> Located:
    rows = node.db.rows(
        "SELECT pos, id, team FROM events CROSS JOIN messages USING (pos)"
        " WHERE id BETWEEN ?1 AND ?2 AND (?3 IS NULL OR team = ?3) LIMIT 2",
        *id_range(prefix, "message"),
        team,
    )
    how = "`relayd history` shows the ids; `relayd sync` fetches what has not arrived."
    missing = NotFound(f"{searched} has no message {prefix!r}.", how)
    return Located(*the_one(rows, "message", prefix, missing))


def load(seats: Seats, pos: int) -> Message:
    team = seats.team
    event_id, raw, after_removal, retracted, replaced_by = team.node.db.row(
        "SELECT id, raw, after_removal, retracted, replaced_by"
        " FROM messages JOIN events USING (pos) WHERE pos = ?",
        pos,
    )
    event = events.decode(raw)
    sent = _decoder.decode(event.payload)
    expired: Stale | None = (
        "expired" if (sent.expires_ms or math.inf) <= team.node.now_ms() else None
    )
    return Message(
        id=event_id.hex(),
        team=team.name,
        sender=seats.address(sent.sender, event.author),
        node=team.node_name(event.author),
        person=sent.sender.endswith(PERSON_MARK),
        to=[seats.address(name, key) for name, key in sent.to],
        tags=list(sent.tags),
        subject=sent.subject,
        summary=sent.summary,
        sent_at=rfc3339(sent.imported.sent_ms if sent.imported else event.wall_ms),
        reply_to=sent.reply_to.hex() if sent.reply_to else None,
        after_removal=bool(after_removal),
        room=sent.room.hex() if sent.room else None,
        replaces=sent.replaces.hex() if sent.replaces else None,
        replaced_by=replaced_by and replaced_by.hex(),
        expires_at=rfc3339(sent.expires_ms) if sent.expires_ms else None,
        stale="retracted" if retracted else "replaced" if replaced_by else expired,
        imported=sent.imported.tool if sent.imported else None,
        body=sent.body,
    )


def load_all(team: Team, positions: Iterable[int]) -> Iterator[Message]:
    """One at a time, so that a long history is never in memory."""
    seats = Seats(team)
    return (load(seats, pos) for pos in positions)


def get(node: Node, prefix: str) -> Message:
    found = locate(node, prefix)
    return load(Seats(team_by_id(node, found.team)), found.pos)


def history(team: Team, limit: int) -> Iterator[Message]:
    """The last messages outside rooms, oldest first. A limit of 0 is all of them."""
    newest_first = team.node.db.column(
        "SELECT pos FROM messages CROSS JOIN events USING (pos)"
        " WHERE team = ? AND room_pos IS NULL AND NOT is_copy"
        " ORDER BY messages.hlc DESC, id DESC LIMIT ?",
        team.id,
        limit or -1,
    )
    return load_all(team, reversed(newest_first))


def thread(node: Node, prefix: str) -> Iterator[Message]:
    """The whole conversation that a message is part of."""
    found = locate(node, prefix)
    return load_all(team_by_id(node, found.team), thread_positions(node, found))


def thread_positions(node: Node, found: Located) -> list[int]:
    first = node.db.value("SELECT coalesce(thread_pos, pos) FROM messages WHERE pos = ?", found.pos)
    # Two nodes may have imported the first message, and a reply may be to either.
    copies = node.db.column(
        "SELECT pos FROM messages WHERE team = ? AND import_key ="
        " (SELECT import_key FROM messages WHERE pos = ?)",
        *(found.team, first),
    )
    return node.db.column(
        "WITH firsts AS (SELECT value FROM json_each(?)) SELECT pos FROM messages JOIN events"
        " USING (pos) WHERE (pos IN firsts OR thread_pos IN firsts) AND NOT is_copy"
        " ORDER BY thread_pos IS NOT NULL, messages.hlc, id",
        msgspec.json.encode(copies or [first]).decode(),
    )


def arrivals(
    node: Node, team_id: bytes, after: int, room_pos: int | None = None
) -> tuple[int, list[tuple[int, Message]]]:
    """The next messages in arrival order, each with its cursor, and the cursor to go on from.

    They are one room's posts, or with no room all of the team's mail and posts.
    """
    page = 32
    with node.db.snapshot():
        positions = node.db.column(
            f"SELECT pos FROM messages WHERE pos > ? AND {'room_pos' if room_pos else '+team'} = ?"
            " AND NOT is_copy ORDER BY pos LIMIT ?",
            after,
            room_pos or team_id,
            page,
        )
        loaded = load_all(team_by_id(node, team_id), positions) if positions else ()
        cursor = positions[-1] if len(positions) == page else node.last_pos()
        return cursor, list(zip(positions, loaded, strict=True))


def follow(
    node: Node, team_id: bytes, after: int, room_pos: int | None = None
) -> Iterator[Message]:
    """As `arrivals`, but without end: it blocks until more come."""
    for _ in changes(node):
        while after < node.last_pos():
            after, arrived = arrivals(node, team_id, after, room_pos)
            yield from (message for _, message in arrived)

"""This module finds messages, and loads them as they are shown.

Nothing here marks anything read.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from typing import Literal

import msgspec

from relayd.common.names import id_range, require_unique
from relayd.common.times import rfc3339
from relayd.files.model import AttachmentInfo
from relayd.mail.events import MessageRetracted, MessageSent
from relayd.mail.tables import MOVED_BACK
from relayd.seats.directory import Seats
from relayd.seats.events import PERSON_SUFFIX
from relayd.store.node import Node
from relayd.store.projections import read_payload
from relayd.store.waiting import changes
from relayd.teams.directory import Team, team_by_id
from relayd_auth.errors import BadInput, NotFound
from relayd_sync.storage import events

StaleReason = Literal["retracted", "replaced", "expired", "erased"]
PAGE_BYTES = 2 * 1024 * 1024
_decoder = msgspec.msgpack.Decoder(MessageSent)


class MessageHeader(msgspec.Struct, kw_only=True):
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
    stale: StaleReason | None = None  # such a message is in history, and in no inbox
    imported: str | None = None  # the tool that it comes from
    helper: bool = False  # a subagent or other helper of the sender wrote it
    urgent: bool = False
    scheduled: bool = False  # a schedule sent it
    from_user: bool = False  # this machine's policy makes it the words of the reader's user
    attachments: list[AttachmentInfo] = []

    @property
    def sender_at_node(self) -> str:
        return self.sender if "@" in self.sender else f"{self.sender}@{self.node}"


Header = MessageHeader  # Programs that use the Python client of release 0.1 import this name.


class Message(MessageHeader, kw_only=True):
    body: str


class MessageRef(msgspec.Struct, frozen=True):
    pos: int
    id: bytes
    team: bytes


def locate(node: Node, prefix: str) -> MessageRef:
    """A message of any of this node's teams, by its id or the start of it."""
    return _locate(node, None, prefix, "This node")


def locate_in(team: Team, prefix: str) -> MessageRef:
    """Other teams' messages play no part, so that a caller learns nothing of them."""
    return _locate(team.node, team.id, prefix, f"The team {team.name}")


def _locate(node: Node, team: bytes | None, prefix: str, searched: str) -> MessageRef:
    rows = node.db.rows(
        "SELECT pos, id, team FROM events CROSS JOIN messages USING (pos)"
        " WHERE id BETWEEN ?1 AND ?2 AND (?3 IS NULL OR team = ?3) LIMIT 2",
        *id_range(prefix, "message"),
        team,
    )
    how = "`relayd history` shows the ids; `relayd sync` fetches what has not arrived."
    missing = NotFound(f"{searched} has no message {prefix!r}.", how)
    return MessageRef(*require_unique(rows, "message", prefix, missing))


def part_key(first: bytes) -> str:
    """The send key of the further parts of a message to more seats than one event can name."""
    return f"part of {first.hex()}"


def parts_of(node: Node, message: bytes) -> list[MessageRef]:
    """The message, then any further parts of it."""
    query = "SELECT pos, team, sender, node FROM events JOIN messages USING (pos) WHERE id = ?"
    pos, team, sender, author = node.db.row(query, message)
    further = node.db.rows(
        "SELECT pos, id, team FROM messages INDEXED BY messages_by_key JOIN events USING (pos)"
        " WHERE send_key = ? AND sender = ? AND node = ? AND team = ? ORDER BY pos",
        *(part_key(message), sender, author, team),
    )
    return [MessageRef(pos, message, team), *(MessageRef(*row) for row in further)]


def load(seats: Seats, pos: int, reader: str | None = None) -> Message:
    """`reader` is the seat that it will be shown to, if that is known."""
    team = seats.team
    event_id, raw, after_removal, retracted, replaced_by = team.node.db.row(
        "SELECT id, raw, after_removal, retracted, replaced_by"
        " FROM messages JOIN events USING (pos) WHERE pos = ?",
        pos,
    )
    event = events.decode(raw)
    sent = _decoder.decode(event.payload)
    expired: StaleReason | None = (
        "expired" if (sent.expires_ms or math.inf) <= team.node.now_ms() else None
    )
    stale: StaleReason | None = "retracted" if retracted else "replaced" if replaced_by else expired
    message = Message(
        id=event_id.hex(),
        team=team.name,
        sender=seats.address(sent.sender, event.author),
        node=team.node_name(event.author),
        person=sent.sender.endswith(PERSON_SUFFIX),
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
        stale="erased" if isinstance(event, events.Stub) else stale,
        imported=sent.imported.tool if sent.imported else None,
        helper=sent.helper,
        urgent=sent.urgent,
        scheduled=sent.scheduled,
        body=sent.text,
    )
    if sent.attachments:
        from relayd.files.states import describe  # here, to keep a plain send quick

        message.attachments = [describe(team.node, each) for each in sent.attachments]
    if message.person and not (sent.imported or sent.helper or after_removal or message.stale):
        from relayd.mail.user_mark import speaks_as_user  # agents' mail needs no policy

        message.from_user = speaks_as_user(team, sent.sender, event.author, reader)
    return message


def load_header(seats: Seats, pos: int, reader: str | None = None) -> MessageHeader:
    message = load(seats, pos, reader)
    return MessageHeader(
        **{field: getattr(message, field) for field in MessageHeader.__struct_fields__}
    )


class LazyMessages:
    """This list loads its messages one at a time, so that it is never all in memory."""

    def __init__(self, seats: Seats, positions: Iterable[int], reader: str | None = None) -> None:
        self.seats, self.positions, self.reader = seats, list(positions), reader

    def __len__(self) -> int:
        return len(self.positions)

    def __iter__(self) -> Iterator[Message]:
        return (load(self.seats, pos, self.reader) for pos in self.positions)

    def __getitem__(self, part: slice) -> "LazyMessages":
        return LazyMessages(self.seats, self.positions[part], self.reader)

    def ids(self) -> list[str]:
        db, query = self.seats.team.node.db, "SELECT id FROM events WHERE pos = ?"
        return [db.value(query, pos).hex() for pos in self.positions]

    def head(self, size: int = PAGE_BYTES) -> "LazyMessages":
        """As many of the first as fit in so many bytes, and at least one."""
        return self[: self._count_fitting(self.positions, size)]

    def tail(self, size: int = PAGE_BYTES) -> "LazyMessages":
        """As many of the last as fit in so many bytes, and at least one."""
        return self[len(self) - self._count_fitting(reversed(self.positions), size) :]

    def _count_fitting(self, positions: Iterable[int], size: int) -> int:
        db = self.seats.team.node.db
        for count, pos in enumerate(positions):
            size -= db.value("SELECT length(raw) FROM events WHERE pos = ?", pos)
            if size < 0:
                return max(count, 1)
        return len(self)


def load_all(team: Team, positions: Iterable[int]) -> LazyMessages:
    return LazyMessages(Seats(team), positions)


def get(node: Node, prefix: str) -> Message:
    found = locate(node, prefix)
    return load(Seats(team_by_id(node, found.team)), found.pos)


def history(team: Team, limit: int, since_ms: int = 0) -> LazyMessages:
    """The last messages outside rooms, oldest first. A limit of 0 is all of them."""
    newest_first = team.node.db.column(
        "SELECT pos FROM messages CROSS JOIN events USING (pos)"
        " WHERE team = ? AND room_pos IS NULL AND NOT is_copy AND messages.hlc >= ?"
        " ORDER BY messages.hlc DESC, id DESC LIMIT ?",
        team.id,
        since_ms * 1000,
        limit or -1,
    )
    if since_ms and (room := limit - len(newest_first) if limit else -1):
        newest_first += team.node.db.column(
            f"SELECT pos FROM {MOVED_BACK} AND room_pos IS NULL ORDER BY hlc DESC LIMIT ?4",
            *(team.id, since_ms * 1000, team.node.now_ms() * 1000, room),
        )
    return load_all(team, reversed(newest_first))


def thread(node: Node, prefix: str, reader: str | None = None) -> LazyMessages:
    """The whole conversation that a message is part of."""
    found = locate(node, prefix)
    return LazyMessages(Seats(team_by_id(node, found.team)), thread_positions(node, found), reader)


def thread_starts(node: Node, found: MessageRef) -> list[int]:
    """The message that began its thread, then any hidden copies that other nodes imported."""
    first = node.db.value("SELECT coalesce(thread_pos, pos) FROM messages WHERE pos = ?", found.pos)
    copies = node.db.column(
        "SELECT pos FROM messages WHERE team = ? AND import_key ="
        " (SELECT import_key FROM messages WHERE pos = ?) ORDER BY is_copy",
        *(found.team, first),
    )
    return copies or [first]


def thread_positions(node: Node, found: MessageRef) -> list[int]:
    return node.db.column(
        "WITH firsts AS (SELECT value FROM json_each(?)) SELECT pos FROM messages JOIN events"
        " USING (pos) WHERE (pos IN firsts OR thread_pos IN firsts) AND NOT is_copy"
        " ORDER BY thread_pos IS NOT NULL, messages.hlc, id",
        msgspec.json.encode(thread_starts(node, found)).decode(),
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
        if not positions:
            return node.last_pos(), []
        taken = load_all(team_by_id(node, team_id), positions).head()
        is_all = len(taken) == len(positions) < page
        cursor = node.last_pos() if is_all else taken.positions[-1]
        return cursor, list(zip(taken.positions, taken, strict=True))


def erased_posts(
    node: Node, team_id: bytes, room_pos: int, after: int, until: int
) -> list[Message]:
    """What is left of a room's posts that were erased between two cursors of `arrivals`."""
    positions = node.db.column(
        "SELECT DISTINCT m.pos FROM erasures e CROSS JOIN messages m ON m.pos = event_pos"
        " WHERE e.pos > ? AND e.pos <= ? AND room_pos = ?",
        *(after, until, room_pos),
    )
    return list(load_all(team_by_id(node, team_id), positions))


def retractions(
    team: Team, after: int, until: int, room_pos: int | None = None
) -> Iterator[MessageHeader]:
    """The messages that were retracted between two cursors of `arrivals`."""
    db, seats = team.node.db, Seats(team)
    query = "SELECT raw FROM events WHERE pos > ? AND pos <= ? AND kind = ?"
    for raw in db.column(query, after, until, MessageRetracted.kind):
        with suppress(BadInput):  # it was set aside
            retraction = read_payload(events.decode(raw))
            assert isinstance(retraction, MessageRetracted)
            if pos := db.value(
                "SELECT pos FROM events JOIN messages USING (pos) WHERE id = ?1 AND team = ?2"
                " AND retracted AND (?3 IS NULL OR room_pos = ?3)",
                *(retraction.message, team.id, room_pos),
            ):
                yield load_header(seats, pos)


def follow(
    node: Node,
    team_id: bytes,
    after: int,
    room_pos: int | None = None,
    *,
    retracted: Callable[[MessageHeader], None] = lambda _: None,
) -> Iterator[Message]:
    """As `arrivals`, but without end: it blocks until more come."""
    for _ in changes(node):
        while after < node.last_pos():
            until, arrived = arrivals(node, team_id, after, room_pos)
            yield from (message for _, message in arrived)
            for header in retractions(team_by_id(node, team_id), after, until, room_pos):
                retracted(header)
            after = until

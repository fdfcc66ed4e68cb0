"""This module groups a team's direct mail into conversations. Nothing here marks anything read."""

import msgspec

from relayd.mail.messages import LazyMessages, MessageHeader, load_header, locate_in, thread_starts
from relayd.seats.directory import Seats
from relayd.teams.directory import Team


class ThreadSummary(msgspec.Struct):
    first: MessageHeader
    last: MessageHeader
    length: int
    pos: int  # of the first message


def _page_boundary(team: Team, before: str | None) -> tuple[int, bytes]:
    if not before:
        return 2**63 - 1, b""
    found = locate_in(team, before)
    return team.node.db.value("SELECT hlc FROM messages WHERE pos = ?", found.pos), found.id


def recent_threads(
    team: Team, limit: int, before: str | None = None, among: list[int] | None = None
) -> list[ThreadSummary]:
    """The latest to have been written in, first. `before` is the last message of one of them."""
    seats = Seats(team)
    which = "team = ?1" if among is None else "t.pos IN (SELECT value FROM json_each(?1))"
    rows = team.node.db.rows(
        "SELECT t.pos, events.pos, replies FROM threads t CROSS JOIN events ON id = last_id"
        f" WHERE {which} AND (t.hlc, last_id) < (?, ?) ORDER BY t.hlc DESC, last_id DESC LIMIT ?",
        team.id if among is None else msgspec.json.encode(among).decode(),
        *(*_page_boundary(team, before), limit),
    )
    return [
        ThreadSummary(load_header(seats, first), load_header(seats, last), 1 + replies, first)
        for first, last, replies in rows
    ]


def first_of_thread(team: Team, prefix: str) -> MessageHeader:
    return load_header(Seats(team), thread_starts(team.node, locate_in(team, prefix))[0])


def page_of_thread(team: Team, prefix: str, limit: int, before: str | None = None) -> LazyMessages:
    """The last messages of a thread, or those before one, oldest first."""
    starts = thread_starts(team.node, locate_in(team, prefix))
    if before and locate_in(team, before).pos in starts:
        return LazyMessages(Seats(team), ())
    replies = sorted(
        row
        for start in starts
        for row in team.node.db.rows(
            "SELECT m.hlc, id, pos FROM messages m INDEXED BY replies_in_order"
            " CROSS JOIN events USING (pos) WHERE thread_pos = ?1 AND NOT is_copy"
            " AND m.hlc <= ?2 AND (m.hlc, id) < (?2, ?3) ORDER BY m.hlc DESC, id DESC LIMIT ?4",
            *(start, *_page_boundary(team, before), limit),
        )
    )
    return LazyMessages(Seats(team), [starts[0], *(pos for _, _, pos in replies)][-limit:])


def thread_from(team: Team, prefix: str, limit: int) -> LazyMessages:
    """A message and the next ones of its thread, oldest first."""
    found = locate_in(team, prefix)
    starts = thread_starts(team.node, found)
    edge = (-1, b"") if found.pos in starts else _page_boundary(team, prefix)
    replies = sorted(
        row
        for start in starts
        for row in team.node.db.rows(
            "SELECT m.hlc, id, pos FROM messages m INDEXED BY replies_in_order"
            " CROSS JOIN events USING (pos) WHERE thread_pos = ?1 AND NOT is_copy"
            " AND m.hlc >= ?2 AND (m.hlc, id) > (?2, ?3) ORDER BY m.hlc, id LIMIT ?4",
            *(start, *edge, limit),
        )
    )
    return LazyMessages(Seats(team), [found.pos, *(pos for _, _, pos in replies)][:limit])

"""This module lists a person's unread mail, and the posts that mention them."""

import shlex
from collections.abc import Iterable, Iterator

from relayd.attention.model import AttentionItem, item_id
from relayd.common.names import short_id
from relayd.common.text import one_line, pluralize
from relayd.mail import inbox, messages
from relayd.mail.tables import UNREAD
from relayd.seats.directory import Seat, Seats
from relayd.seats.manage import RELAYD
from relayd.wake.budget import PAUSE_SUBJECT

MAX_LISTED = 20  # for each mailbox; one more item stands for the rest
_DETAIL_CHARACTERS = 300


def mail_items(seats: Seats, mailboxes: Iterable[Seat]) -> Iterator[AttentionItem]:
    team = seats.team
    for seat in filter(seats.is_open, mailboxes):
        newest = team.node.db.column(
            "SELECT pos FROM deliveries INDEXED BY deliveries_unread WHERE team = ? AND seat = ?"
            f" AND node = ? AND {UNREAD} ORDER BY hlc DESC LIMIT ?",
            *(team.id, seat.name, seat.node, team.node.now_ms(), MAX_LISTED),
        )
        for message in (messages.load(seats, pos) for pos in newest):
            # A pause is an item of its own, which clears when waking is resumed.
            if (message.sender, message.subject) != (RELAYD, PAUSE_SUBJECT):
                yield _item(seats, seat, message, _describe(message), is_rest=False)
        if len(newest) == MAX_LISTED and (rest := inbox.counts(seats, seat).unread - MAX_LISTED):
            oldest = messages.load(seats, inbox.unread(seats, seat, 1)[0].pos)
            text = f"You have {pluralize(rest, 'older unread message')}."
            yield _item(seats, seat, oldest, text, is_rest=True)


def _describe(message: messages.Message) -> str:
    did = "mentioned you in a room" if message.room else "wrote to you"
    subject = one_line(message.subject)
    if message.sender == RELAYD:  # It gives each of its notices a subject.
        return f"{RELAYD} {did}: {subject}"
    # A subject that was left out is made from the body, and is as secret as that.
    is_from_body = subject.rstrip(".…")[:40] in one_line(message.body[:4000])
    return f"{message.sender} {did}" + ("." if is_from_body else f": {subject}")


def _item(
    seats: Seats, seat: Seat, message: messages.Message, text: str, *, is_rest: bool
) -> AttentionItem:
    team, where = seats.team, seats.team.node_name(seat.node)
    command = "inbox" if is_rest else f"read {short_id(bytes.fromhex(message.id))}"
    there = "" if seat.node == team.node.me else f" on {where}"
    return AttentionItem(
        id=item_id(message.id, seat.name, seat.node, is_rest),
        kind="mail",
        node=where,
        seat=seats.address(seat.name, seat.node),
        since=message.sent_at,
        text=text,
        next_step=f"Run `relayd {command} --team {shlex.quote(team.name)}`{there}.",
        team=team.name,
        detail=None if is_rest else message.body[:_DETAIL_CHARACTERS].strip(),
        message=message.id,
        room=message.room,
    )

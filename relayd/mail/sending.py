"""Sending. A send succeeds once it is on this node's disk."""

import math
from collections.abc import Iterable, Sequence
from typing import Annotated

import msgspec

from relayd import stated
from relayd.mail import limits, stale
from relayd.mail.events import Sent
from relayd.mail.messages import load, locate_in
from relayd.mail.tables import State
from relayd.names import suggest
from relayd.seats.caller import Actor
from relayd.seats.directory import Seat
from relayd.seats.manage import EVERYONE, parse_tag
from relayd.status.transit import transit_warnings
from relayd.text import one_line, require_text
from relayd.times import parse_duration
from relayd_auth.errors import BadInput, NotFound, RelaydError, TooLarge
from relayd_sync.events import LAST_WALL_MS


class Draft(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    # Seats and @tags; each may be a comma list.
    to: str | Annotated[list[str], stated.items(limits.MAX_RECIPIENTS)]
    body: stated.Body
    subject: Annotated[str, stated.characters(limits.MAX_SUBJECT)] | None = None
    summary: Annotated[str, stated.characters(limits.MAX_SUMMARY)] | None = None
    reply_to: str | None = None
    key: stated.SendKey | None = None
    replaces: str | None = None  # an earlier message of the sender's, which is withdrawn
    expires: str | None = None  # such as 10m; after that it is handed to nobody


class Accepted(msgspec.Struct):
    id: str
    to: list[str]
    duplicate: bool = False  # its key was used before, and `id` is that earlier message
    warnings: list[str] = []


class Posted(msgspec.Struct):
    accepted: Accepted
    nodes: set[bytes]  # where it has yet to arrive


def send(actor: Actor, draft: Draft, attempt: str | None = None) -> Accepted:
    """`attempt` stands in for a missing send key, when one command may try in two ways."""
    if draft.key is not None or attempt is None:
        return send_all(actor, [("", draft)])[0]
    accepted = send(actor, msgspec.structs.replace(draft, key=attempt))
    accepted.duplicate = False
    return accepted


def send_all(actor: Actor, drafts: Iterable[tuple[str, Draft]]) -> list[Accepted]:
    """All or nothing. Each draft comes with the words that place it in an error."""
    actor.team.require_membership()
    posted = []
    with actor.node.transaction():
        for place, draft in drafts:
            try:
                posted.append(_post(actor, draft))
            except RelaydError as error:
                raise type(error)(place + error.cause, error.next_step) from None
    if not posted:
        raise BadInput("The batch holds no message.", "Check what was meant to fill it.")
    return _with_warnings(actor, posted)


def send_in_room(actor: Actor, draft: Draft, room: bytes, to_wake: list[Seat]) -> Accepted:
    actor.team.require_membership()
    with actor.node.transaction():
        posted = _post(actor, draft, room, to_wake[: limits.MAX_RECIPIENTS])
    return _with_warnings(actor, [posted])[0]


def _with_warnings(actor: Actor, posted: list[Posted]) -> list[Accepted]:
    warnings = transit_warnings(actor.team, set().union(*(each.nodes for each in posted)))
    for each in posted:
        each.accepted.warnings += dict.fromkeys(warnings[n] for n in each.nodes if n in warnings)
    return [each.accepted for each in posted]


def _post(
    actor: Actor, draft: Draft, room: bytes | None = None, to_wake: Sequence[Seat] = ()
) -> Posted:
    _check_limits(draft)
    if draft.key is not None and (earlier := _sent_with_key(actor, draft)):
        return earlier
    recipients, tags = (list(to_wake), []) if room else _resolve(actor, draft.to)
    if not room and draft.reply_to is not None:
        from relayd.rooms.audience import woken_by  # here, to keep a plain send quick
        from relayd.rooms.directory import room_of

        if asked := room_of(actor.team, draft.reply_to):
            everyone = dict.fromkeys([*recipients, *woken_by(actor, asked, draft.body)])
            room, recipients = asked.id, list(everyone)[: limits.MAX_RECIPIENTS]
    replaced = None if draft.replaces is None else stale.own_message(actor, draft.replaces)
    sent = Sent(
        sender=actor.seat.name,
        to=tuple((seat.name, seat.node) for seat in recipients),
        subject=one_line(draft.subject or "") or first_line(draft.body),
        body=draft.body,
        summary=draft.summary,
        tags=tuple(tags),
        reply_to=None if draft.reply_to is None else locate_in(actor.team, draft.reply_to).id,
        key=draft.key,
        room=room,
        replaces=replaced.id if replaced else None,
        expires_ms=None if draft.expires is None else _expiry(actor, draft.expires),
    )
    entry = actor.node.record(actor.team.id, sent)
    addresses = [actor.seats.address(*recipient) for recipient in sent.to]
    nodes = {seat.node for seat in recipients} - {actor.node.me}
    warnings = [] if room else stale.crossed(actor, recipients, sent.reply_to)
    warnings += stale.left_out(actor, replaced, recipients) if replaced else []
    return Posted(Accepted(entry.id.hex(), addresses, warnings=warnings), nodes)


def _expiry(actor: Actor, lasts: str) -> int:
    if (seconds := parse_duration(lasts)) <= 0:
        raise BadInput("That message would expire as it is sent.", "Give a time such as 10m.")
    return min(actor.node.now_ms() + math.ceil(seconds * 1000), LAST_WALL_MS)


def _check_limits(draft: Draft) -> None:
    require_text(draft.body, "body", size=limits.MAX_BODY_BYTES)
    require_text(draft.subject or "", "subject", characters=limits.MAX_SUBJECT)
    require_text(draft.summary or "", "summary", characters=limits.MAX_SUMMARY)
    require_text(draft.key or "", "send key", characters=limits.MAX_SEND_KEY)
    if draft.key == "":
        raise BadInput("The send key is empty.", "Give a key, or leave it out.")
    if not draft.body and not one_line(draft.subject or ""):
        raise BadInput("The message is empty.", "Give a body, a file, or text on stdin.")


def first_line(body: str) -> str:
    line = one_line(body.lstrip("\ufeff").lstrip()[: 8 * limits.MAX_SUBJECT].partition("\n")[0])
    return line if len(line) <= limits.MAX_SUBJECT else line[: limits.MAX_SUBJECT - 1] + "…"


def _sent_with_key(actor: Actor, draft: Draft) -> Posted | None:
    db, seat = actor.node.db, actor.seat
    for pos, event_id, node in db.rows(
        "SELECT pos, id, node FROM messages INDEXED BY messages_by_key JOIN events USING (pos)"
        " WHERE send_key = ? AND sender = ? AND team = ? ORDER BY pos",
        *(draft.key, seat.name, actor.team.id),
    ):
        if node in actor.seats.feeding(seat):
            rows = db.rows("SELECT seat, node, state FROM deliveries WHERE pos = ?", pos)
            addresses = [actor.seats.address(name, key) for name, key, _ in rows]
            waiting = {key for _, key, state in rows if state == State.stored}
            earlier = Accepted(event_id.hex(), addresses, duplicate=True)
            if load(actor.seats, pos).body != draft.body:
                earlier.warnings.append(
                    f"The key {draft.key!r} was used for a different body, so this one was not "
                    "sent. Give it a new key."
                )
            return Posted(earlier, waiting)
    return None


def _resolve(actor: Actor, to: str | list[str]) -> tuple[list[Seat], list[str]]:
    listed = ",".join([to] if isinstance(to, str) else to).split(",")
    addresses = list(dict.fromkeys(filter(None, map(str.strip, listed))))
    if not addresses:
        raise BadInput("The message has no recipient.", "Name a seat or an @tag.")
    _check_count(len(addresses))
    recipients: list[Seat] = []
    tags = []
    for address in addresses:
        if address[0] in "@#":
            tags.append(parse_tag(address))
            recipients += _holders_of(actor, tags[-1])
        else:
            recipients.append(actor.seats.find(address))
    recipients = list(dict.fromkeys(recipients))
    _check_count(len(recipients))
    return recipients, tags


def _check_count(count: int) -> None:
    if count > limits.MAX_RECIPIENTS:
        raise TooLarge(
            f"The message has {count:,} recipients; the limit is {limits.MAX_RECIPIENTS:,}.",
            "Send it in parts.",
        )


def _holders_of(actor: Actor, tag: str) -> list[Seat]:
    """A tag never reaches the sender, and @all reaches no person."""
    seats = actor.seats
    tagged = [
        seat
        for seat in seats.open
        if (seats.holds_name(seat) or seat.is_person)
        and (tag in seat.tags or (tag == EVERYONE and not seat.is_person))
    ]
    others = [seat for seat in tagged if seat != actor.seat]
    if not others:
        known = (f"@{each}" for seat in seats.open for each in seat.tags if each != tag)
        raise NotFound(
            f"No {'other ' if tagged else ''}seat of {actor.team.name} has the tag @{tag}.",
            suggest(f"@{tag}", known) or "`relayd seat list` shows the seats and their tags.",
        )
    return others

"""This module sends mail. A send succeeds once it is on this node's disk."""

import math
from collections.abc import Iterable, Sequence
from typing import Annotated

import msgspec

from relayd.common import limits, next_steps, schema_types
from relayd.common.credentials import credential_warnings
from relayd.common.names import SHORT_ID, suggest
from relayd.common.schema_types import about
from relayd.common.text import one_line, pluralize, require_text, strip_ansi
from relayd.common.times import parse_duration
from relayd.features import REPLY_AUDIENCE
from relayd.files.attachments import Attachment, attachments_of, format1_note
from relayd.mail import stale
from relayd.mail.events import MessageRetracted, MessageSent
from relayd.mail.messages import load, load_header, locate_in, part_key, parts_of
from relayd.mail.rendering import stale_warning
from relayd.mail.tables import DeliveryState
from relayd.mail.team_lookup import actor_for_message
from relayd.mail.transit import transit_warnings
from relayd.seats.caller import Actor, Caller, caller_for_seats
from relayd.seats.directory import Seat
from relayd.seats.manage import EVERYONE, parse_tag
from relayd.seats.people import find_recipient, unconfirmed_person_warnings
from relayd.store.node import Node
from relayd.store.payloads import load_registered
from relayd_auth.errors import BadInput, NotFound, RelaydError, TooLarge
from relayd_sync.storage.events import LAST_WALL_MS

_SEARCHED_FOR_SUBJECT = 16_384  # characters; escape sequences can far outweigh the words


_Addresses = Annotated[list[str], schema_types.max_items(limits.MAX_RECIPIENTS)]
_Subject = Annotated[str, schema_types.max_characters(limits.MAX_SUBJECT)]
_Summary = Annotated[str, schema_types.max_characters(limits.MAX_SUMMARY)]
# A reply has these fields too.
Subject = Annotated[_Subject | None, about("By default, the body's first line.")]
DraftKey = Annotated[
    schema_types.SendKey | None, about("The same key from the same seat sends only once.", "KEY")
]
Urgent = Annotated[bool, about("Tell a busy agent at its next tool call.")]
ExpectReply = Annotated[bool, about("Be told if they stop with no reply.")]
_RECIPIENTS_SHOWN = 20


# An optional field with `about` is at once a flag of `relayd send`, a field of the HTTP body, an
# argument of the MCP tools `send` and `ask`, and a keyword of the client. `_store` puts it to use.
class Draft(schema_types.Request, kw_only=True):
    """A draft is a message to be sent."""

    to: Annotated[str | _Addresses, about("Seats and @tags; @all is every other seat.")]
    body: schema_types.Body
    subject: Subject = None
    summary: Annotated[_Summary | None, about("A few lines for readers in a hurry.")] = None
    reply_to: Annotated[str | None, about("The message that this answers.", "ID")] = None
    key: DraftKey = None
    replaces: Annotated[str | None, about("Your earlier message, which this withdraws.", "ID")] = (
        None
    )
    expires: Annotated[
        str | None, about("Such as 10m. After that it is not delivered.", "TIME")
    ] = None
    urgent: Urgent = False
    expect_reply: ExpectReply = False
    attach: schema_types.Uploads = ()


class Accepted(msgspec.Struct):
    id: str
    to: list[str]
    duplicate: bool = False  # its key was used before, and `id` is that earlier message
    warnings: list[str] = []

    def confirmation(self) -> str:
        to = ", ".join(self.to) if len(self.to) <= _RECIPIENTS_SHOWN else f"{len(self.to):,} seats"
        verb = "Already sent" if self.duplicate else "Stored"
        return f"{verb} {self.id[:SHORT_ID]} for {to or 'the room'}."


class _StoredMail(msgspec.Struct):
    accepted: Accepted
    nodes: set[bytes]  # where it has yet to arrive


def send_as(node: Node, caller: Caller, draft: Draft, attempt: str | None = None) -> Accepted:
    """Every interface sends through this, which finds the caller's team and seat."""
    return send(sender_of_drafts(node, caller, [draft]), draft, attempt)


def send_batch_as(
    node: Node, caller: Caller, drafts: Sequence[tuple[str, Draft]]
) -> list[Accepted]:
    return send_all(sender_of_drafts(node, caller, [draft for _, draft in drafts]), drafts)


def sender_of_drafts(node: Node, caller: Caller, drafts: Sequence[Draft]) -> Actor:
    """With several teams, a message that is cited chooses one, and else the recipients do."""
    cited = [draft.reply_to or draft.replaces for draft in drafts]
    if not any(cited):
        addresses = dict.fromkeys(each for draft in drafts for each in split_addresses(draft.to))
        caller = caller_for_seats(node, caller, list(addresses))
    return actor_for_message(node, caller, *cited)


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
                posted.append(_store(actor, draft))
            except RelaydError as error:
                raise error.with_cause(place + error.cause) from None
    if not posted:
        raise BadInput("The batch holds no message.", "Check the file or program that supplies it.")
    return _with_warnings(actor, posted)


def send_scheduled(actor: Actor, draft: Draft) -> None:
    with actor.node.transaction():
        _store(actor, draft, scheduled=True)


def check_draft(actor: Actor, draft: Draft) -> None:
    """Raise what sending this new message would raise now, and store nothing."""
    actor.team.require_membership()
    _check_limits(draft)
    recipients, _, _ = _resolve(actor, draft.to)
    if draft.expires is not None:
        _expiry(actor, draft.expires, recipients)


def send_in_room(
    actor: Actor, draft: Draft, room: bytes, to_wake: list[Seat], files_for: Sequence[bytes] = ()
) -> Accepted:
    actor.team.require_membership()
    with actor.node.transaction():
        posted = _store(actor, draft, room, to_wake[: limits.MAX_RECIPIENTS], files_for=files_for)
    return _with_warnings(actor, [posted])[0]


def _with_warnings(actor: Actor, posted: list[_StoredMail]) -> list[Accepted]:
    warnings = transit_warnings(actor.team, set().union(*(each.nodes for each in posted)))
    for each in posted:
        each.accepted.warnings += dict.fromkeys(warnings[n] for n in each.nodes if n in warnings)
    return [each.accepted for each in posted]


def _store(
    actor: Actor,
    draft: Draft,
    room: bytes | None = None,
    to_wake: Sequence[Seat] = (),
    *,
    scheduled: bool = False,
    files_for: Sequence[bytes] = (),
) -> _StoredMail:
    _check_limits(draft)
    if draft.key is not None and (earlier := _sent_with_key(actor, draft)):
        return earlier
    recipients, tags, warnings = (list(to_wake), [], []) if room else _resolve(actor, draft.to)
    if not room and draft.reply_to is not None:
        room, woken = load_registered(REPLY_AUDIENCE)(actor, draft.reply_to, draft.body)
        if room:
            recipients = list(dict.fromkeys([*recipients, *woken]))[: limits.MAX_RECIPIENTS]
    replaced = None if draft.replaces is None else stale.own_message(actor, draft.replaces)
    expires_ms = None
    if draft.expires is not None:
        expires_ms, skewed = _expiry(actor, draft.expires, recipients)
        warnings += skewed
    attachments = _attachments(actor.node, draft)
    names = ", ".join(each.name for each in attachments)
    sent = MessageSent(
        sender=actor.seat.name,
        to=tuple((seat.name, seat.node) for seat in recipients),
        subject=one_line(draft.subject or "") or first_line(draft.body) or first_line(names),
        body=draft.body + format1_note(attachments),
        summary=draft.summary and strip_ansi(draft.summary),
        tags=tuple(tags),
        reply_to=None if draft.reply_to is None else locate_in(actor.team, draft.reply_to).id,
        key=draft.key,
        room=room,
        replaces=replaced.id if replaced else None,
        expires_ms=expires_ms,
        helper=actor.helper,
        urgent=draft.urgent,
        scheduled=scheduled,
        attachments=attachments,
        files_for=tuple(files_for[: limits.MAX_RECIPIENTS]),
    )
    message = _record(actor, sent)
    if draft.expect_reply:
        from relayd.mail.unanswered import expect_reply  # here, to keep a plain send quick

        expect_reply(actor, message, recipients)
    warnings += credential_warnings(message, draft.subject, draft.summary, draft.body)
    addresses = [actor.seats.address(*recipient) for recipient in sent.to]
    nodes = {seat.node for seat in recipients} - {actor.node.me}
    warnings += [] if room else stale.crossed_mail_warnings(actor, recipients, sent.reply_to)
    warnings += stale.dropped_recipient_warnings(actor, replaced, recipients) if replaced else []
    if draft.reply_to is not None:
        answered = load_header(actor.seats, locate_in(actor.team, draft.reply_to).pos)
        if answered.stale and answered.id != (replaced and replaced.id.hex()):
            warnings.append(stale_warning(answered))
    return _StoredMail(Accepted(message.hex(), addresses, warnings=warnings), nodes)


def _attachments(node: Node, draft: Draft) -> tuple[Attachment, ...]:
    if not draft.attach:
        return ()
    from relayd.files.uploads import attachments_from  # here, to keep a plain send quick

    found = attachments_from(node, draft.attach)
    listed = draft.body + format1_note(found)
    require_text(listed, "body, with the names of its files,", size=limits.MAX_BODY_BYTES)
    return found


def _record(actor: Actor, sent: MessageSent) -> bytes:
    """An event names only so many recipients, so a message to more of them goes in parts."""
    node, team, most = actor.node, actor.team.id, limits.MAX_RECIPIENTS
    first = node.record(team, msgspec.structs.replace(sent, to=sent.to[:most])).id
    for start in range(most, len(sent.to), most):
        to = sent.to[start : start + most]
        node.record(team, msgspec.structs.replace(sent, to=to, key=part_key(first)))
    for part in parts_of(node, sent.replaces)[1:] if sent.replaces else ():
        node.record(team, MessageRetracted(part.id))
    return first


def _expiry(actor: Actor, lasts: str, recipients: list[Seat]) -> tuple[int, list[str]]:
    """When it expires, and a warning for each recipient's node whose clock is known to differ."""
    from relayd.teams.node_reports import read_node_reports  # here, to keep a plain send quick

    if (seconds := parse_duration(lasts)) <= 0:
        raise BadInput("That message would expire as it is sent.", "Give a time such as 10m.")
    words = read_node_reports(actor.node.home).get(actor.team.id, {})
    skews = {s.node: words[s.node].skew_s if s.node in words else 0 for s in recipients}
    # Their clocks judge it, so it is put off by as much as all of them are ahead of ours.
    allowed = max(0, min(skews.values(), default=0))
    warnings = [
        f"The clock of {actor.team.node_name(key)} is {abs(skew) / 60:,.0f} min "
        f"{'ahead of' if skew > 0 else 'behind'} this one, so there the message lasts "
        f"{max(0, seconds + allowed - skew) / 60:,.0f} min before it expires. Set the clock that "
        "is wrong."
        for key, skew in skews.items()
        if skew
    ]
    return min(actor.node.now_ms() + math.ceil((seconds + allowed) * 1000), LAST_WALL_MS), warnings


def _check_limits(draft: Draft) -> None:
    require_text(draft.body, "body", size=limits.MAX_BODY_BYTES)
    require_text(draft.subject or "", "subject", characters=limits.MAX_SUBJECT)
    require_text(draft.summary or "", "summary", characters=limits.MAX_SUMMARY)
    require_text(draft.key or "", "send key", characters=limits.MAX_SEND_KEY)
    if draft.key == "":
        raise BadInput("The send key is empty.", "Give a key, or leave it out.")
    if not (draft.body or draft.attach or one_line(draft.subject or "")):
        raise BadInput("The message is empty.", "Give a body, a file, or text on stdin.")


def first_line(body: str) -> str:
    """The first line that has any words."""
    lines = strip_ansi(body.lstrip()[:_SEARCHED_FOR_SUBJECT]).lstrip("\ufeff").split("\n")
    line = next(filter(None, map(one_line, lines)), "")
    return line if len(line) <= limits.MAX_SUBJECT else line[: limits.MAX_SUBJECT - 1] + "…"


def _sent_with_key(actor: Actor, draft: Draft) -> _StoredMail | None:
    db, seat = actor.node.db, actor.seat
    for pos, event_id, node in db.rows(
        "SELECT pos, id, node FROM messages INDEXED BY messages_by_key JOIN events USING (pos)"
        " WHERE send_key = ? AND sender = ? AND team = ? ORDER BY pos",
        *(draft.key, seat.name, actor.team.id),
    ):
        if node in actor.seats.source_nodes(seat):
            rows = db.rows("SELECT seat, node, state FROM deliveries WHERE pos = ?", pos)
            addresses = [actor.seats.address(name, key) for name, key, _ in rows]
            waiting = {key for _, key, state in rows if state == DeliveryState.stored}
            earlier = Accepted(event_id.hex(), addresses, duplicate=True)
            has_same_files = tuple(attachments_of(actor.node, pos)) == _attachments(
                actor.node, draft
            )
            message = load(actor.seats, pos)
            if message.stale == "erased":
                earlier.warnings.append(
                    f"The message with the key {draft.key!r} was erased, and this one was not sent."
                )
            elif message.body != draft.body or not has_same_files:
                earlier.warnings.append(
                    f"The key {draft.key!r} was used for a different body, so this one was not "
                    "sent. Give it a new key."
                )
            return _StoredMail(earlier, waiting)
    return None


def split_addresses(to: str | list[str]) -> list[str]:
    listed = ",".join([to] if isinstance(to, str) else to).split(",")
    return list(dict.fromkeys(filter(None, map(str.strip, listed))))


def _resolve(actor: Actor, to: str | list[str]) -> tuple[list[Seat], list[str], list[str]]:
    """The recipients, the tags that named them, and any warnings."""
    if not (addresses := split_addresses(to)):
        raise BadInput("The message has no recipient.", "Name a seat or an @tag.")
    _check_count(len(addresses))
    recipients: list[Seat] = []
    tags, passed_over = [], set()
    for address in addresses:
        if address[0] in "@#":
            tags.append(parse_tag(address))
            holders = _holders_of(actor, tags[-1])
            if tags[-1] == EVERYONE:
                from relayd.mail.unused_seats import (
                    hidden_seats,  # here, to keep a plain send quick
                )

                passed_over = hidden_seats(actor.seats).intersection(holders)
                holders = [seat for seat in holders if seat not in passed_over] or holders
            recipients += holders
        else:
            recipients.append(find_recipient(actor.seats, address))
    recipients = list(dict.fromkeys(recipients))
    if EVERYONE not in tags:
        _check_count(len(recipients))
    count = len(passed_over.difference(recipients))
    warning = f"@all skipped {pluralize(count, 'long-unused seat')}; name any that you need."
    warnings = unconfirmed_person_warnings(actor.seats, recipients)
    return recipients, tags, [warning, *warnings] if count else warnings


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
        if (seats.is_reached_by_label(seat) or seat.is_person)
        and (tag in seat.tags or (tag == EVERYONE and not seat.is_person))
    ]
    others = [seat for seat in tagged if seat != actor.seat]
    if not others:
        known = (f"@{each}" for seat in seats.open for each in seat.tags if each != tag)
        raise NotFound(
            f"No {'other ' if tagged else ''}seat of {actor.team.name} has the tag @{tag}.",
            suggest(f"@{tag}", known)
            or (next_steps.LIST_SEATS, " shows the seats and their tags."),
        )
    return others

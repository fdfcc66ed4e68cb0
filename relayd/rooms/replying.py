"""This module answers a message where it was sent: by mail, or in its room."""

from typing import Annotated

from relayd.common import schema_types
from relayd.common.names import SHORT_ID
from relayd.common.schema_types import about
from relayd.mail import inbox, sending
from relayd.mail.messages import MessageHeader, load_header, locate_in
from relayd.mail.sending import Accepted, Draft
from relayd.mail.team_lookup import actor_for_message
from relayd.rooms import posts
from relayd.rooms.directory import room_of
from relayd.seats.caller import Actor, Caller
from relayd.seats.directory import Seat, exact_address
from relayd.seats.manage import RELAYD
from relayd.store.node import Node
from relayd_auth.errors import BadInput, NotFound


class ReplyDraft(schema_types.Request, kw_only=True):
    """This is a reply to be sent. The message that it answers supplies its recipients."""

    body: schema_types.Body
    all: Annotated[bool, about("Also answer the message's other recipients.")] = False
    subject: sending.Subject = None
    key: sending.DraftKey = None
    urgent: sending.Urgent = False
    expect_reply: sending.ExpectReply = False
    attach: schema_types.Uploads = ()


def reply(node: Node, caller: Caller, message: str, request: ReplyDraft) -> Accepted:
    """Send the reply, and mark the message that it answers read."""
    actor = actor_for_message(node, caller, message)
    actor.team.require_membership()
    answered = load_header(actor.seats, locate_in(actor.team, message).pos)
    recipients, gone = _recipients(actor, answered, request.all)
    shared = set(ReplyDraft.__struct_fields__).intersection(Draft.__struct_fields__)
    draft = Draft(
        to=[exact_address(seat.name, seat.node) for seat in recipients],
        reply_to=answered.id,
        **{name: getattr(request, name) for name in shared},
    )
    if room := room_of(actor.team, answered.id):
        sent = posts.post_draft(actor, room, draft, recipients)
    elif recipients:
        sent = sending.send(actor, draft)
    else:
        raise NotFound(
            f"Nobody is left to answer: {', '.join(gone)} is no longer a seat.",
            f"Name a recipient: relayd send SEAT --reply-to {answered.id[:SHORT_ID]}",
        )
    if gone:
        sent.warnings.append(f"Left out, as no longer a seat: {', '.join(gone)}.")
    inbox.mark_read(actor, [answered.id])
    return sent


def _recipients(
    actor: Actor, answered: MessageHeader, to_all: bool
) -> tuple[list[Seat], list[str]]:
    """The seats to write to, and the addresses that no longer lead to one."""
    if answered.sender == RELAYD:
        raise BadInput(
            "That message is from relayd itself, which reads no mail.",
            f"To archive it, run: relayd ack {answered.id[:SHORT_ID]}",
        )
    sender = _seat_at(actor, answered.sender)
    found = {answered.sender: sender}
    if to_all or sender == actor.seat:
        found |= {address: _seat_at(actor, address) for address in answered.to}
    others = list(dict.fromkeys(seat for seat in found.values() if seat and seat != actor.seat))
    gone = [address for address, seat in found.items() if seat is None]
    is_note_to_self = not (others or gone or answered.room)
    return [actor.seat] if is_note_to_self else others, gone


def _seat_at(actor: Actor, address: str) -> Seat | None:
    try:
        return actor.seats.find(address)
    except NotFound:
        return None

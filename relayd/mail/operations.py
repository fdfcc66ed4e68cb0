"""Every interface calls these mail operations, which find the team and check who is calling.

Sending is in `sending.py`, so that `relayd send` need not import the rest.
"""

from typing import NamedTuple

from msgspec.structs import replace

from relayd.common.dates import parse_since
from relayd.common.names import fold
from relayd.mail import inbox, messages, stale
from relayd.mail.expiry import report_expired
from relayd.mail.messages import LazyMessages, Message
from relayd.mail.receipts import Delivery, receipts
from relayd.mail.replies import replies_to
from relayd.mail.requests import HistoryRequest, InboxRequest, MessageIds
from relayd.mail.team_lookup import actor_for_message, ids_by_team, team_of_message
from relayd.mail.unanswered import unread_notices
from relayd.seats.caller import Actor, Caller, binding_of, identify, team_of
from relayd.seats.directory import Seats
from relayd.store.node import Node


class FetchedMail(NamedTuple):
    """These messages are for a reader. They stay unread until they have been written out."""

    reader: Actor
    messages: LazyMessages

    def mark_read(self) -> None:
        inbox.mark_read(self.reader, self.messages.ids())

    def count_unread(self) -> int:
        return inbox.counts(self.reader.seats, self.reader.seat).unread


class InboxListing(NamedTuple):
    """This holds the headers of unread mail, and how many more the limit left out."""

    headers: list[inbox.Listed]
    more: int


def _inbox_owner(node: Node, caller: Caller, outside_daemon: bool) -> Actor:
    actor = identify(node, caller)
    if outside_daemon:  # the daemon does this too, but it may be down
        report_expired(node, actor.seat.name)
    return actor


def fetch_inbox(
    node: Node, caller: Caller, request: InboxRequest, *, outside_daemon: bool = False
) -> FetchedMail:
    actor = _inbox_owner(node, caller, outside_daemon)
    return FetchedMail(actor, inbox.unread_messages(actor, request.limit))


def list_inbox(
    node: Node,
    caller: Caller,
    request: InboxRequest,
    of_seat: str | None = None,
    *,
    outside_daemon: bool = False,
) -> InboxListing:
    """Listing marks nothing, so anyone but a granted key may ask it of any seat."""
    if of_seat and not caller.granted_seat:
        seats = Seats(team_of(node, caller))
        seat = seats.find(of_seat)
    else:
        actor = _inbox_owner(node, replace(caller, seat=of_seat or caller.seat), outside_daemon)
        seats, seat = actor.seats, actor.seat
    headers = list(inbox.list_unread(seats, seat, request.limit))
    more = inbox.counts(seats, seat).unread - len(headers) if request.limit else 0
    return InboxListing(headers, max(more, 0))


def read(node: Node, caller: Caller, request: MessageIds) -> FetchedMail:
    actor = actor_for_message(node, caller, request.ids[0])
    return FetchedMail(actor, inbox.messages_by_id(actor, request.ids))


def acknowledge(node: Node, caller: Caller, request: MessageIds) -> list[str]:
    groups = ids_by_team(node, caller, request.ids)
    actors = [(actor_for_message(node, caller, ids[0]), ids) for ids in groups]
    with node.transaction():
        return [each for actor, ids in actors for each in inbox.acknowledge(actor, ids)]


def waiting_mail(node: Node, caller: Caller) -> inbox.Counts | None:
    """A wait calls this after each change to the store, until it returns something."""
    return inbox.waiting_mail(identify(node, caller))


def replies(node: Node, caller: Caller, question: str) -> FetchedMail:
    """With none, relayd's unread word that a recipient stopped without one."""
    actor = actor_for_message(node, caller, question)
    return FetchedMail(actor, replies_to(actor, question) or unread_notices(actor, question))


def retract(node: Node, caller: Caller, message: str) -> stale.Retraction:
    return stale.retract(actor_for_message(node, caller, message), message)


def history(node: Node, caller: Caller, request: HistoryRequest) -> LazyMessages:
    since_ms = parse_since(request.since, node.now_ms())
    return messages.history(team_of(node, caller), request.limit, since_ms)


def get_message(node: Node, caller: Caller, message: str) -> Message:
    return messages.get(node, _whole_id(node, caller, message))


def thread(node: Node, caller: Caller, message: str) -> LazyMessages:
    held = binding_of(node, caller)
    reader = held.seat if held else caller.seat and fold(caller.seat).partition("@")[0]
    return messages.thread(node, _whole_id(node, caller, message), reader)


def get_receipts(node: Node, caller: Caller, message: str) -> list[Delivery]:
    return receipts(node, _whole_id(node, caller, message))


def _whole_id(node: Node, caller: Caller, prefix: str) -> str:
    return messages.locate_in(team_of_message(node, caller, prefix), prefix).id.hex()

"""These operations read mail from every team that a caller has left open."""

from collections.abc import Iterator, Sequence
from heapq import merge
from typing import NamedTuple

from msgspec.structs import replace

from relayd.mail import inbox, operations
from relayd.mail.messages import LazyMessages, Message, load
from relayd.mail.operations import FetchedMail, InboxListing
from relayd.mail.requests import HistoryRequest, InboxRequest, MessageIds
from relayd.mail.team_lookup import ids_by_team
from relayd.seats.caller import Caller, identify, is_in_project, may_choose_team, user_name
from relayd.seats.directory import Seats
from relayd.seats.events import PERSON_SUFFIX
from relayd.seats.team_lookup import teams_with_seat
from relayd.store.node import Node
from relayd.teams.directory import Team, all_teams
from relayd_auth.errors import Refused


class MailboxOwners(NamedTuple):
    """This holds the caller as it is in each of its teams, and why any team was left out."""

    callers: list[Caller]
    left_out: Sequence[str] = ()


class MergedMail(NamedTuple):
    """These messages are from one or more teams. They stay unread until they are written out."""

    messages: Iterator[Message]
    parts: Sequence[FetchedMail]

    def mark_read(self) -> None:
        for part in self.parts:
            part.mark_read()


def _in_each(caller: Caller, teams: list[Team]) -> list[Caller]:
    return [replace(caller, team=team.id.hex()) for team in teams] or [caller]


def mailbox_owners(node: Node, caller: Caller, listed: str | None = None) -> MailboxOwners:
    """Find the caller's mailboxes, or those of the seat `listed`, which it only looks at."""
    if not may_choose_team(node, caller):
        return MailboxOwners([caller])
    if listed:
        return MailboxOwners(_in_each(caller, teams_with_seat(node, caller.cwd, listed)))
    if caller.seat:
        return _permitted(node, _in_each(caller, teams_with_seat(node, caller.cwd, caller.seat)))
    teams = [team for team in all_teams(node) if node.me in team.members]
    # Reading makes no mailbox in a team that has never heard from the person.
    used = [team for team in teams if Seats(team).get(user_name() + PERSON_SUFFIX, node.me)]
    return MailboxOwners(_in_each(caller, used or teams[:1]))


def _permitted(node: Node, callers: list[Caller]) -> MailboxOwners:
    permitted, refusals = [], []
    for each in callers:
        try:
            identify(node, each)
            permitted.append(each)
        except Refused as error:
            refusals.append(error)
    if not permitted:
        raise refusals[0]
    return MailboxOwners(permitted, [f"A team was left out. {each.cause}" for each in refusals])


def _merged(
    lists: Sequence[LazyMessages], kept: slice
) -> tuple[Iterator[Message], list[LazyMessages]]:
    """Put the lists in one order and keep a slice of it. Return that, and each list's share."""
    if len(lists) == 1:
        return iter(lists[0]), list(lists)
    query = "SELECT hlc FROM messages WHERE pos = ?"
    keyed = (
        [(each.seats.team.node.db.value(query, pos), n, pos) for pos in each.positions]
        for n, each in enumerate(lists)
    )
    order = list(merge(*keyed))[kept]
    shares = [
        LazyMessages(each.seats, (pos for _, source, pos in order if source == n), each.reader)
        for n, each in enumerate(lists)
    ]
    return (load(lists[n].seats, pos, lists[n].reader) for _, n, pos in order), shares


def _merged_mail(parts: list[FetchedMail], limit: int = 0) -> MergedMail:
    messages, shares = _merged([part.messages for part in parts], slice(limit or None))
    kept = [FetchedMail(part.reader, share) for part, share in zip(parts, shares, strict=True)]
    return MergedMail(messages, kept)


def fetch_inbox(node: Node, callers: list[Caller], request: InboxRequest) -> MergedMail:
    parts = [operations.fetch_inbox(node, each, request, outside_daemon=True) for each in callers]
    return _merged_mail(parts, request.limit)


def list_inbox(
    node: Node, callers: list[Caller], request: InboxRequest, of_seat: str | None
) -> InboxListing:
    parts = [operations.list_inbox(node, c, request, of_seat, outside_daemon=True) for c in callers]
    every = list(merge(*(part.headers for part in parts), key=lambda header: header.sent_at))
    shown = every[: request.limit or None]
    return InboxListing(shown, len(every) - len(shown) + sum(part.more for part in parts))


def read(node: Node, caller: Caller, request: MessageIds) -> MergedMail:
    groups = ids_by_team(node, caller, request.ids)
    return _merged_mail([operations.read(node, caller, MessageIds(ids=ids)) for ids in groups])


def waiting_mail(node: Node, caller: Caller) -> inbox.Counts | None:
    """The mailboxes are found anew each time, since one may be made during a wait."""
    counts = (operations.waiting_mail(node, each) for each in mailbox_owners(node, caller).callers)
    if not (found := list(filter(None, counts))):
        return None
    return inbox.Counts(sum(c.unread for c in found), sum(c.unnoticed for c in found))


def history_readers(node: Node, caller: Caller) -> list[Caller]:
    """Inside a project, history is that project's."""
    if not may_choose_team(node, caller) or is_in_project(node, caller):
        return [caller]
    return _in_each(caller, all_teams(node))


def history(node: Node, callers: list[Caller], request: HistoryRequest) -> Iterator[Message]:
    lists = [operations.history(node, each, request) for each in callers]
    return _merged(lists, slice(-request.limit, None))[0]

"""This module lists a team's direct mail as threads, and sends. Looking marks nothing read."""

import msgspec

from relayd.common import limits
from relayd.common.text import pluralize
from relayd.mail import inbox, messages, sending
from relayd.mail.receipts import receipts
from relayd.mail.threads import recent_threads
from relayd.mail.unread_threads import UnreadMail, mark_all_read, mark_read_up_to
from relayd.rooms.directory import find_room
from relayd.seats.caller import user_name
from relayd.seats.directory import Seats
from relayd.seats.events import PERSON_SUFFIX
from relayd.seats.manage import person_seat
from relayd.store.node import Node
from relayd.teams.directory import Team, all_teams
from relayd_api.web.page_request import PageRequest
from relayd_api.web.page_types import FormAction, FormResult, TemplateContext, WebPage
from relayd_api.web.pages.outcomes import sent_result
from relayd_api.web.pages.own_messages import own_address
from relayd_api.web.pages.thread import PAGE_OF_MESSAGES, unread_mail

PAGE_OF_THREADS = 50
_MENTIONS_SHOWN = 20


class MailPageQuery(msgspec.Struct):
    before: str | None = None
    unread: bool = False


class MessageForm(msgspec.Struct):
    to: str = ""
    body: str = ""
    subject: str | None = None
    reply_to: str | None = None
    key: str | None = None
    urgent: bool = False
    attach: list[str] = []


class MarkAllForm(msgspec.Struct):
    through: int


def _teams_without_mailbox(node: Node) -> list[Team]:
    name = user_name() + PERSON_SUFFIX
    return [t for t in all_teams(node) if node.me in t.members and not Seats(t).get(name, node.me)]


def _open_mailboxes(node: Node) -> None:
    """The page gives the person's address, so every node must be able to write to it."""
    for team in _teams_without_mailbox(node):
        person_seat(team, user_name())


def _count_unread(team: Team) -> int:
    seats = Seats(team)
    seat = seats.get(user_name() + PERSON_SUFFIX, team.node.me)
    return inbox.counts(seats, seat).unread if seat else 0


def _mentions(team: Team, unread: UnreadMail) -> TemplateContext:
    posts, seats = unread.posts(), Seats(team)
    shown = [messages.load_header(seats, pos) for pos in posts[:_MENTIONS_SHOWN]]
    return {
        "mentions": [(post, find_room(team.node, post.room or "")) for post in shown],
        "more_mentions": len(posts) - len(shown),
    }


async def show_threads(call: PageRequest) -> TemplateContext:
    asked = call.query(MailPageQuery)
    lacking = [] if call.is_live else await call.store.read(_teams_without_mailbox)
    if lacking:
        await call.store.write(_open_mailboxes)

    def look(node: Node) -> TemplateContext:
        team = call.team(node) if call.path else next(iter(all_teams(node)), None)
        if team is None:
            return {"team": None}
        with node.db.snapshot():
            unread = unread_mail(team)
            counts = unread.by_thread()
            among = list(counts) if asked.unread else None
            threads = recent_threads(team, PAGE_OF_THREADS + 1, asked.before, among)
            return _mentions(team, unread) | {
                "team": team.name,
                "me": own_address(team),
                "longest_subject": limits.MAX_SUBJECT,
                "asked": asked,
                "unread": {each.name: _count_unread(each) for each in all_teams(node)},
                "through": unread.last_arrival(),
                "threads": [
                    (each, receipts(node, each.last.id), counts.get(each.pos, 0))
                    for each in threads[:PAGE_OF_THREADS]
                ],
                "older": threads[-2].last.id if len(threads) > PAGE_OF_THREADS else None,
            }

    return await call.store.read(look)


async def send(call: PageRequest) -> FormResult:
    draft = sending.Draft(**msgspec.structs.asdict(call.form(MessageForm)))

    def write(node: Node) -> sending.Accepted:
        with node.transaction():
            if draft.reply_to:  # This comes first, or the send would warn of crossed mail.
                mark_read_up_to(call.actor(node), draft.reply_to, PAGE_OF_MESSAGES - 1)
            return sending.send_as(node, call.caller(), draft)

    return await sent_result(call, await call.store.write(write), "Sent.")


async def mark_read(call: PageRequest) -> FormResult:
    def write(node: Node) -> None:
        found = messages.locate_in(call.team(node), call.path["message"])
        inbox.mark_read(call.actor(node), [found.id.hex()])

    await call.store.write(write)
    return FormResult("Marked as read.")


async def mark_all(call: PageRequest) -> FormResult:
    through = call.form(MarkAllForm).through
    count = await call.store.write(lambda node: mark_all_read(call.actor(node), through))
    return FormResult(f"Marked {pluralize(count, 'message')} as read.")


PAGES: list[WebPage | FormAction] = [
    WebPage("/mail", "mail.html", show_threads, nav="Mail"),
    WebPage("/mail/{team}", "mail.html", show_threads, nav="Mail"),
    FormAction("/mail/{team}", send),
    FormAction("/mail/{team}/read", mark_all),
    FormAction("/mail/{team}/{message}/read", mark_read),
]

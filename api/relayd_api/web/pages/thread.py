"""This module shows one thread, from the message that is asked for or the first unread one."""

import msgspec

from relayd.mail import inbox
from relayd.mail.messages import LazyMessages, MessageHeader, locate_in
from relayd.mail.receipts import receipts
from relayd.mail.threads import first_of_thread, page_of_thread, thread_from
from relayd.mail.unread_threads import UnreadMail
from relayd.seats.caller import user_name
from relayd.seats.events import PERSON_SUFFIX
from relayd.seats.manage import RELAYD
from relayd.store.node import Node
from relayd.teams.directory import Team
from relayd_api.web.page_request import PageRequest
from relayd_api.web.page_types import FormAction, FormResult, TemplateContext, WebPage
from relayd_api.web.pages.own_messages import own_address

PAGE_OF_MESSAGES = 50
_END = "end"


class ThreadQuery(msgspec.Struct):
    at: str | None = None
    before: str | None = None
    after: str | None = None
    latest: bool = False


class ShownMessagesForm(msgspec.Struct):
    ids: str


def unread_mail(team: Team) -> UnreadMail:
    return UnreadMail(team, user_name() + PERSON_SUFFIX)


def _shown(team: Team, prefix: str, asked: ThreadQuery, opens_at: str) -> LazyMessages:
    """The end of the thread, unless the page opens further back."""
    if asked.after:
        return thread_from(team, asked.after, PAGE_OF_MESSAGES + 1)[1:].head()
    page = page_of_thread(team, prefix, PAGE_OF_MESSAGES, asked.before).tail()
    if opens_at == _END or locate_in(team, opens_at).pos in page.positions:
        return page
    return thread_from(team, opens_at, PAGE_OF_MESSAGES).head()


def _answered_to(message: MessageHeader, me: str) -> str:
    parties = dict.fromkeys((message.sender, *message.to))
    return ", ".join(party for party in parties if party not in (me, RELAYD))


async def show(call: PageRequest) -> TemplateContext:
    asked, prefix = call.query(ThreadQuery), call.path["message"]

    def look(node: Node) -> TemplateContext:
        team = call.team(node)
        with node.db.snapshot():
            first, (last,) = first_of_thread(team, prefix), page_of_thread(team, prefix, 1)
            named = locate_in(team, asked.at or prefix).id.hex()
            marked = named if asked.at or named != first.id else None
            # The stream keeps the place that the page opened at, whatever is read meanwhile.
            opens_at = marked or call.resume or unread_mail(team).first_in_thread(prefix) or _END
            if asked.before or asked.after or asked.latest:
                opens_at = _END
            shown, me = list(_shown(team, prefix, asked, opens_at)), own_address(team)
            thread = [(each, receipts(node, each.id), _answered_to(each, me)) for each in shown]
            # Whoever pages back has seen the end. Others answer the last that they were shown.
            answered = shown[-1] if shown and not asked.before else last
            return {
                "team": team.name,
                "me": me,
                "first": first,
                "last": last,
                "thread": thread,
                "answered": (answered, _answered_to(answered, me)),
                "unread": [
                    message.id
                    for message, deliveries, _ in thread
                    for each in deliveries
                    if each.seat == me and not each.stale and each.state not in ("read", "acked")
                ],
                "marked": marked,
                "resume": opens_at,
                "opens_at": None if asked.after else opens_at,
            }

    return await call.store.read(look)


async def mark_shown(call: PageRequest) -> FormResult:
    prefixes = call.form(ShownMessagesForm).ids.split()

    def write(node: Node) -> None:
        actor = call.actor(node)
        inbox.mark_read(actor, inbox.messages_by_id(actor, prefixes).ids())

    await call.store.write(write)
    return FormResult("Marked as read.")


PAGES: list[WebPage | FormAction] = [
    WebPage("/mail/{team}/{message}", "thread.html", show, nav="Mail"),
    FormAction("/mail/{team}/{message}/read-shown", mark_shown),
]

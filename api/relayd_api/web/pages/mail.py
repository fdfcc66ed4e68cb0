"""Direct mail, as threads. Looking marks nothing read."""

import msgspec

from relayd.mail import inbox, limits, messages, sending
from relayd.mail.receipts import receipts
from relayd.mail.threads import recent_threads
from relayd.node import Node
from relayd.seats.caller import user_name
from relayd.seats.directory import Seats
from relayd.seats.events import PERSON_MARK
from relayd.seats.manage import RELAYD
from relayd.teams.directory import Team, all_teams
from relayd_api.web.table import Action, Context, Done, Page
from relayd_api.web.visit import Visit

PAGE_OF_THREADS = 50


class Paging(msgspec.Struct):
    before: str | None = None


class Letter(msgspec.Struct):
    to: str = ""
    body: str = ""
    subject: str | None = None
    reply_to: str | None = None
    key: str | None = None


def _about(team: Team) -> Context:
    me = Seats(team).address(user_name() + PERSON_MARK, team.node.me)
    return {"team": team.name, "me": me, "longest_subject": limits.MAX_SUBJECT}


def _thread(visit: Visit, node: Node) -> list[messages.Message]:
    found = messages.locate_in(visit.team(node), visit.path["message"])
    return list(messages.thread(node, found.id.hex()))


async def show_threads(visit: Visit) -> Context:
    before = visit.query(Paging).before

    def look(node: Node) -> Context:
        team = visit.team(node) if visit.path else next(iter(all_teams(node)), None)
        if team is None:
            return {"team": None}
        threads = recent_threads(team, PAGE_OF_THREADS + 1, before)
        return _about(team) | {
            "threads": [(t, receipts(node, t.last.id)) for t in threads[:PAGE_OF_THREADS]],
            "older": threads[-2].last.id if len(threads) > PAGE_OF_THREADS else None,
        }

    return await visit.store.read(look)


async def show_thread(visit: Visit) -> Context:
    def look(node: Node) -> Context:
        about, thread = _about(visit.team(node)), _thread(visit, node)
        parties = dict.fromkeys((thread[-1].sender, *thread[-1].to))
        return about | {
            "thread": [(message, receipts(node, message.id)) for message in thread],
            "others": [party for party in parties if party not in (about["me"], RELAYD)],
        }

    return await visit.store.read(look)


async def send(visit: Visit) -> Done:
    draft = sending.Draft(**msgspec.structs.asdict(visit.form(Letter)))
    sent = await visit.store.write(lambda node: sending.send(visit.actor(node), draft))
    return Done(" ".join(["Sent.", *sent.warnings]))


async def mark_read(visit: Visit) -> Done:
    def write(node: Node) -> None:
        found = messages.locate_in(visit.team(node), visit.path["message"])
        inbox.mark_read(visit.actor(node), [found.id.hex()])

    await visit.store.write(write)
    return Done("Marked as read.")


PAGES: list[Page | Action] = [
    Page("/mail", "mail.html", show_threads, nav="Mail"),
    Page("/mail/{team}", "mail.html", show_threads, nav="Mail"),
    Page("/mail/{team}/{message}", "thread.html", show_thread, nav="Mail"),
    Action("/mail/{team}", send),
    Action("/mail/{team}/{message}/read", mark_read),
]

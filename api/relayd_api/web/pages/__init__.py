"""This package holds the page table.

A family of pages is a module with `PAGES`, listed here in the header's order.
"""

from relayd_api.web.page_types import FormAction, WebPage
from relayd_api.web.pages import (
    approvals,
    attention,
    audit,
    fleet,
    mail,
    outcomes,
    own_messages,
    report,
    room_actions,
    rooms,
    schedules,
    search,
    seat,
    session,
    tasks,
    thread,
)

PAGES: list[WebPage | FormAction] = [
    *fleet.PAGES,
    *attention.PAGES,
    *rooms.PAGES,
    *room_actions.PAGES,
    *mail.PAGES,
    *thread.PAGES,
    *own_messages.PAGES,
    *tasks.PAGES,
    *schedules.PAGES,
    *report.PAGES,
    *seat.PAGES,
    *search.PAGES,
    *approvals.PAGES,
    *audit.PAGES,
    *outcomes.PAGES,
    *session.PAGES,
]

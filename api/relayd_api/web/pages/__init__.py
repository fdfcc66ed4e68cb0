"""The page table. A family of pages is a module with `PAGES`, listed here in the header's order."""

from relayd_api.web.pages import (
    approvals,
    audit,
    fleet,
    mail,
    room_actions,
    rooms,
    search,
    seat,
    session,
    tasks,
)
from relayd_api.web.table import Action, Page

PAGES: list[Page | Action] = [
    *fleet.PAGES,
    *rooms.PAGES,
    *room_actions.PAGES,
    *mail.PAGES,
    *tasks.PAGES,
    *seat.PAGES,
    *search.PAGES,
    *approvals.PAGES,
    *audit.PAGES,
    *session.PAGES,
]

"""The page table. A family of pages is a module with `PAGES`, listed here in the header's order."""

from relayd_api.web.pages import approvals, audit, fleet, seat, session, tasks
from relayd_api.web.table import Action, Page

PAGES: list[Page | Action] = [
    *fleet.PAGES,
    *tasks.PAGES,
    *seat.PAGES,
    *approvals.PAGES,
    *audit.PAGES,
    *session.PAGES,
]

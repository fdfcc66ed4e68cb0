"""Logging out."""

from relayd_api.web.table import Action, Done, Page
from relayd_api.web.visit import Visit


async def log_out(visit: Visit) -> Done:
    visit.site.logins.end(visit.site.session(visit.request))
    return Done(go="/")


async def log_out_everywhere(visit: Visit) -> Done:
    visit.site.logins.end_all()
    return Done(go="/")


PAGES: list[Page | Action] = [
    Action("/logout", log_out),
    Action("/logout/everywhere", log_out_everywhere),
]

"""The fleet: what needs a person, the map, and every seat."""

from relayd_api.web.table import Action, Context, Page
from relayd_api.web.visit import Visit


async def show(visit: Visit) -> Context:
    return {}


PAGES: list[Page | Action] = [Page("/", "fleet.html", show, nav="Fleet")]

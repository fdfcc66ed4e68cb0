"""Search, as the person types."""

from itertools import pairwise

import msgspec

from relayd.node import Node
from relayd.search.background import aside
from relayd.search.finding import Hit, search
from relayd.teams.directory import chosen_teams
from relayd_api.web.table import Action, Context, Page
from relayd_api.web.visit import Visit
from relayd_auth.errors import BadInput, NotFound

_SHOWN = 50


class Asked(msgspec.Struct):
    q: str = ""
    team: str = ""


def _pieces(hit: Hit) -> list[str]:
    """The snippet, cut so that every second piece is a match."""
    cuts = [0, *(edge for span in hit.highlights for edge in span), len(hit.snippet)]
    return [hit.snippet[start:end] for start, end in pairwise(cuts)]


async def show(visit: Visit) -> Context:
    asked, hits, refusal = visit.query(Asked), [], None

    def job(node: Node) -> list[Hit]:
        return list(search(node, chosen_teams(node, asked.team), asked.q, _SHOWN + 1))

    try:
        hits = await aside(visit.runtime, job) if asked.q.strip() else []
    except (BadInput, NotFound) as error:  # most often a filter that is still being typed
        refusal = error
    shown = [(hit, _pieces(hit)) for hit in hits[:_SHOWN]]
    return {"asked": asked, "hits": shown, "more": len(hits) > _SHOWN, "refusal": refusal}


PAGES: list[Page | Action] = [Page("/search", "search.html", show, nav="Search")]

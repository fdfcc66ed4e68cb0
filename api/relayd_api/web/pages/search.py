"""This module searches as the person types."""

from itertools import pairwise

import msgspec

from relayd.search.background import run_on_own_connection
from relayd.search.finding import Hit, without_body
from relayd.search.operations import SearchQuery, search
from relayd.store.node import Node
from relayd_api.web.page_request import PageRequest
from relayd_api.web.page_types import FormAction, TemplateContext, WebPage
from relayd_auth.errors import BadInput, NotFound

_SHOWN = 50


class SearchForm(msgspec.Struct):
    q: str = ""
    team: str = ""
    timezone: str | None = None
    older_than: str | None = None


def _pieces(hit: Hit) -> list[str]:
    """The snippet, cut so that every second piece is a match."""
    cuts = [0, *(edge for span in hit.highlights for edge in span), len(hit.snippet)]
    return [hit.snippet[start:end] for start, end in pairwise(cuts)]


async def show(call: PageRequest) -> TemplateContext:
    asked, hits, refusal = call.query(SearchForm), [], None

    def job(node: Node) -> list[Hit]:
        request = SearchQuery(**msgspec.structs.asdict(asked), limit=_SHOWN + 1)
        return [without_body(hit) for hit in search(node, call.caller(), request)]

    try:
        hits = await run_on_own_connection(call.runtime, job) if asked.q.strip() else []
    except (BadInput, NotFound) as error:  # most often a filter that is still being typed
        refusal = error
    shown = [(hit, _pieces(hit)) for hit in hits[:_SHOWN]]
    return {"asked": asked, "hits": shown, "more": len(hits) > _SHOWN, "refusal": refusal}


PAGES: list[WebPage | FormAction] = [WebPage("/search", "search.html", show, nav="Search")]

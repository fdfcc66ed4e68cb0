"""This module renders templates: whole pages, the live fragments within them, and errors."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import quote

import jinja2
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from relayd.common.limits import MAX_ATTACHMENTS
from relayd.common.text import escape_controls, escape_invisible, format_size, pluralize
from relayd.common.times import format_since
from relayd_api.web.budget import page_budget
from relayd_api.web.highlight import code
from relayd_api.web.markdown import markdown, prose
from relayd_api.web.page_request import PageRequest
from relayd_api.web.page_types import WebPage
from relayd_auth.errors import RelaydError
from relayd_sync.files.reference import MAX_FILE_BYTES
from relayd_sync.server.http_server import ProblemResponse


def url(*segments: str) -> str:
    return "/" + "/".join(quote(segment, safe="@") for segment in segments)


_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("relayd_api.web"),
    autoescape=True,
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    auto_reload=False,
)
_TEMPLATES.filters |= {
    f.__name__: f for f in (markdown, prose, escape_invisible, escape_controls, pluralize)
}
_TEMPLATES.filters["code"] = code
_TEMPLATES.filters["ago"] = format_since
_TEMPLATES.filters["format_size"] = format_size
_TEMPLATES.globals["url"] = url
_TEMPLATES.globals |= {"max_file_bytes": MAX_FILE_BYTES, "max_attachments": MAX_ATTACHMENTS}


def render(template: str, **context: Any) -> str:
    with page_budget():
        return _TEMPLATES.get_template(template).render(context)


class RenderedPage(NamedTuple):
    html: str
    fragments: dict[str, str]
    team: str  # the one that the page is about, if any


async def render_page(page: WebPage, call: PageRequest, address: str = "") -> RenderedPage:
    """`address` is what the tab is to call the page, if not what it asked for."""
    site, fragments = call.site, {}

    def live(name: str, caller: Callable[[], str]) -> Markup:
        fragments[name] = str(html := caller())
        return Markup('<div class="live" id="live-{}">{}</div>').format(name, html)

    context = {
        "status": await site.status(),
        "approvals": site.approvals.waiting(),
        "address": address,
        "sections": list(site.nav),
        "section": page.nav,
        "live": live,
        "resume": "",
    } | await page.load(call)
    team = call.path.get("team") or getattr(context.get("team"), "name", "")
    context["nav"] = {
        name: path + url(team) if team and path in site.team_pages else path
        for name, path in site.nav.items()
    }
    html = await asyncio.to_thread(lambda: render(page.template, **context))
    return RenderedPage(html, fragments, team or call.request.query_params.get("team", ""))


def error_response(request: Request, error: RelaydError, status: int | None = None) -> Response:
    status = status or error.http_status
    if "text/html" not in request.headers.get("accept", ""):
        return ProblemResponse(status, error.cause, error.next_step)
    return HTMLResponse(render("error.html", error=error, code=status), status)

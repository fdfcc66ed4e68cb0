"""Templates: whole pages, the live fragments within them, and errors."""

import asyncio
from collections.abc import Callable
from typing import Any, NamedTuple
from urllib.parse import quote

import jinja2
from markupsafe import Markup
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response

from relayd.text import counted, inert, visible
from relayd.times import since
from relayd_api.web.markdown import markdown, prose
from relayd_api.web.table import Page
from relayd_api.web.visit import Visit
from relayd_auth.errors import RelaydError
from relayd_sync.serving import Problem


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
_TEMPLATES.filters |= {f.__name__: f for f in (markdown, prose, visible, inert, counted)}
_TEMPLATES.filters["ago"] = since
_TEMPLATES.globals["url"] = url


def render(template: str, **context: Any) -> str:
    return _TEMPLATES.get_template(template).render(context)


class Drawn(NamedTuple):
    html: str
    fragments: dict[str, str]


async def draw(page: Page, visit: Visit) -> Drawn:
    site, fragments = visit.site, {}

    def live(name: str, caller: Callable[[], str]) -> Markup:
        fragments[name] = str(html := caller())
        return Markup('<div class="live" id="live-{}">{}</div>').format(name, html)

    context = {
        "status": await site.status(),
        "approvals": site.approvals.waiting(),
        "nav": {each.nav: each.path for each in reversed(site.pages) if each.nav},
        "sections": list(dict.fromkeys(each.nav for each in site.pages if each.nav)),
        "section": page.nav,
        "live": live,
        "resume": "",
    } | await page.load(visit)
    return Drawn(await asyncio.to_thread(lambda: render(page.template, **context)), fragments)


def error_response(request: Request, error: RelaydError, status: int | None = None) -> Response:
    status = status or error.http_status
    if "text/html" not in request.headers.get("accept", ""):
        return Problem(status, error.cause, error.next_step)
    return HTMLResponse(render("error.html", error=error, code=status), status)

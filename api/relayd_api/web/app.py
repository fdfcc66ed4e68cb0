"""This module turns the page table into routes, behind the guard."""

from functools import partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from relayd.daemon.runtime import Runtime
from relayd_api.web.chosen_team import last_chosen, remember
from relayd_api.web.files import FILE_ROUTES
from relayd_api.web.forms import look_at_waiting, run_action, withdraw_waiting
from relayd_api.web.guard import guarded
from relayd_api.web.live import explain_error, stream
from relayd_api.web.logins import SESSION_TTL_S, BrowserLogins
from relayd_api.web.page_request import PageRequest
from relayd_api.web.page_types import FormAction, TemplateContext, WebPage
from relayd_api.web.pages import PAGES
from relayd_api.web.render import error_response, render, render_page, url
from relayd_api.web.site import Site
from relayd_api.web.submissions import Submissions
from relayd_auth.errors import NotFound, RelaydError


async def _show(page: WebPage, request: Request) -> Response:
    call, address = PageRequest(request), ""
    if page.path in call.site.team_pages and (team := await last_chosen(call)):
        call.path["team"], address = team, page.path + url(team)
    shown = await render_page(page, call, address)
    return await remember(call, shown.team, HTMLResponse(shown.html))


async def _follow(page: WebPage, request: Request) -> Response:
    call = PageRequest(request, is_live=True)
    response = StreamingResponse(stream(page, call), media_type="text/event-stream")
    # A filter chooses a team without loading a page.
    return await remember(call, request.query_params.get("team", ""), response)


async def _no_content(call: PageRequest) -> TemplateContext:
    return {}


async def _log_in(site: Site, request: Request) -> Response:
    # A page that moves on, not a redirect: a Strict cookie is withheld for the whole of a
    # navigation that began on another site.
    response = HTMLResponse(render("entering.html", to="/"))
    code = request.query_params.get("code", "")
    if request.method == "GET" and not site.is_logged_in(request):
        # The link itself says so too, since a proxy may rewrite `Host`.
        proxied = site.names_origin(request) or site.logins.is_for_proxy(code)
        response.set_cookie(
            site.secure_cookie if proxied else site.cookie,
            site.logins.redeem(code, proxied),
            SESSION_TTL_S,
            secure=proxied,
            httponly=True,
            samesite="strict",
        )
    elif request.method == "GET":
        site.logins.discard(code)
    return response


async def _failed(request: Request, error: Exception) -> Response:
    if isinstance(error, ClientDisconnect):
        return Response(status_code=400)
    if isinstance(error, HTTPException):
        missing = NotFound("There is no such page.", "Check the address.")
        return error_response(request, missing, error.status_code)
    return error_response(request, explain_error(error))


def create_app(runtime: Runtime, logins: BrowserLogins) -> ASGIApp:
    pages = [each for each in PAGES if isinstance(each, WebPage)]
    nav: dict[str, str] = {}
    for page in pages:
        if page.nav:
            nav.setdefault(page.nav, page.path)
    paths = {page.path for page in pages}
    site = Site(runtime, logins, nav, {path for path in paths if f"{path}/{{team}}" in paths})
    submissions = Submissions(runtime.home)
    failures = (HTTPException, ClientDisconnect, RelaydError, Exception)
    app = Starlette(
        routes=[
            Route("/login", partial(_log_in, site)),
            Route("/waiting/{id}", look_at_waiting, methods=["POST"]),
            Route("/waiting/{id}/withdraw", withdraw_waiting, methods=["POST"]),
            *FILE_ROUTES,
            Mount("/static", StaticFiles(packages=[("relayd_api.web", "static")])),
            Route("/live/title", partial(_follow, WebPage("", "base.html", _no_content))),
            *(Route(f"/live{page.path}", partial(_follow, page)) for page in pages),
            *(Route(page.path, partial(_show, page)) for page in pages),
            *(
                Route(each.path, partial(run_action, each, submissions), methods=["POST"])
                for each in PAGES
                if isinstance(each, FormAction)
            ),
        ],
        exception_handlers=dict.fromkeys(failures, _failed),
    )
    app.state.site = site
    return guarded(app, site)

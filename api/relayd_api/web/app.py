"""The page table as routes, behind the guard."""

from functools import partial

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles
from starlette.types import ASGIApp

from relayd.daemon.runtime import Runtime
from relayd_api.web.acting import act
from relayd_api.web.guard import guarded
from relayd_api.web.live import in_words, stream
from relayd_api.web.logins import SESSION_LASTS_S, Logins
from relayd_api.web.pages import PAGES
from relayd_api.web.rendering import draw, error_response, render
from relayd_api.web.site import Site
from relayd_api.web.table import Action, Page
from relayd_api.web.visit import Visit
from relayd_auth.errors import NotFound, RelaydError


async def _show(page: Page, request: Request) -> Response:
    return HTMLResponse((await draw(page, Visit(request))).html)


async def _follow(page: Page, request: Request) -> Response:
    events = stream(page, Visit(request, is_live=True))
    return StreamingResponse(events, media_type="text/event-stream")


async def _log_in(site: Site, request: Request) -> Response:
    # A page that moves on, not a redirect: a Strict cookie is withheld for the whole of a
    # navigation that began on another site.
    response = HTMLResponse(render("entering.html"))
    if request.method == "GET" and not site.admits(request):
        session = site.logins.redeem(request.query_params.get("code", ""))
        response.set_cookie(site.cookie, session, SESSION_LASTS_S, httponly=True, samesite="strict")
    elif request.method == "GET":
        site.logins.discard(request.query_params.get("code", ""))
    return response


async def _failed(request: Request, error: Exception) -> Response:
    if isinstance(error, ClientDisconnect):
        return Response(status_code=400)
    if isinstance(error, HTTPException):
        missing = NotFound("There is no such page.", "Check the address.")
        return error_response(request, missing, error.status_code)
    return error_response(request, in_words(error))


def create_app(runtime: Runtime, logins: Logins) -> ASGIApp:
    pages = [each for each in PAGES if isinstance(each, Page)]
    site = Site(runtime, logins, pages)
    failures = (HTTPException, ClientDisconnect, RelaydError, Exception)
    app = Starlette(
        routes=[
            Route("/login", partial(_log_in, site)),
            Mount("/static", StaticFiles(packages=[("relayd_api.web", "static")])),
            *(Route(f"/live{page.path}", partial(_follow, page)) for page in pages),
            *(Route(page.path, partial(_show, page)) for page in pages),
            *(
                Route(each.path, partial(act, each), methods=["POST"])
                for each in PAGES
                if isinstance(each, Action)
            ),
        ],
        exception_handlers=dict.fromkeys(failures, _failed),
    )
    app.state.site = site
    return guarded(app, site)

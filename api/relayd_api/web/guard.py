"""This module checks every request, and adds the headers that every answer carries."""

import re
from urllib.parse import quote

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from relayd_api.web.render import error_response, render
from relayd_api.web.site import Site
from relayd_auth.errors import Refused, Unauthenticated

# Any port, since `ssh -L` may choose another. Any other name could be rebound to this address.
_LOOPBACK_HOST = re.compile(r"(localhost|127\.0\.0\.1|\[::1\])(:[0-9]{1,5})?", re.IGNORECASE)
_BEFORE_LOGIN = ("/login", "/static/app.css", "/static/icon.svg")
_HEADERS = {
    "content-security-policy": (
        "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
        "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
    ),
    "cache-control": "no-store",
    "cross-origin-opener-policy": "same-origin",
    "cross-origin-resource-policy": "same-origin",
    "referrer-policy": "same-origin",
    "x-accel-buffering": "no",  # or nginx would hold live updates back
    "x-content-type-options": "nosniff",
}


def _check(request: Request, site: Site) -> None:
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    proxied = site.names_origin(request)
    if not (proxied or _LOOPBACK_HOST.fullmatch(host)):
        raise Refused(
            "The pages answer only to localhost, 127.0.0.1, [::1] and the origin that was set.",
            "Reach another machine's through `ssh -L`, or run `relayd web --origin` there.",
        )
    # SameSite lets a page on another port send the cookie, so this is what stops it.
    own = (site.logins.origin, "" if proxied else f"http://{host}")
    if (origin not in own) if origin else (request.method not in ("GET", "HEAD")):
        raise Refused("This request did not come from relayd's own page.", "Use the page itself.")
    if request.scope["path"] not in _BEFORE_LOGIN and not site.is_logged_in(request):
        raise Unauthenticated("You are not logged in.", site.logins.how_to_log_in(proxied))


def _refusal(request: Request, error: Refused) -> Response:
    """A link from another app comes without the Strict cookie, so the browser is to ask again."""
    fetch = [request.headers.get(f"sec-fetch-{each}") for each in ("site", "dest")]
    path, query = request.scope["path"].lstrip("/"), request.scope["query_string"]
    is_link = request.method == "GET" and fetch == ["cross-site", "document"]
    if isinstance(error, Unauthenticated) and is_link and not path.startswith("live/"):
        to = f"/{quote(path, safe='/@')}" + (f"?{quote(query, safe='%&=+')}" if query else "")
        return HTMLResponse(render("entering.html", to=to))
    return error_response(request, error)


def guarded(app: ASGIApp, site: Site) -> ASGIApp:
    async def serve(scope: Scope, receive: Receive, send: Send) -> None:
        async def send_with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] != "http":
            return await send({"type": "websocket.close"})
        request, answer = Request(scope), app
        try:
            _check(request, site)
        except Refused as error:
            answer = _refusal(request, error)
        if site.names_origin(request):
            scope["scheme"] = "https"  # for redirects
        return await answer(scope, receive, send_with_headers)

    return serve

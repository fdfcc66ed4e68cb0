"""What every request must pass, and the headers that every answer carries."""

import re

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from relayd_api.web.logins import HOW_TO_LOG_IN
from relayd_api.web.rendering import error_response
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
    "x-content-type-options": "nosniff",
}


def _check(request: Request, site: Site) -> None:
    host, origin = request.headers.get("host", ""), request.headers.get("origin")
    if not _LOOPBACK_HOST.fullmatch(host):
        raise Refused(
            "The pages answer only to localhost, 127.0.0.1 and [::1].",
            "Reach another machine's through `ssh -L`.",
        )
    # SameSite lets a page on another port send the cookie, so this is what stops it.
    if (origin or request.method not in ("GET", "HEAD")) and origin != f"http://{host}":
        raise Refused("This request did not come from relayd's own page.", "Use the page itself.")
    if request.scope["path"] not in _BEFORE_LOGIN and not site.admits(request):
        raise Unauthenticated("You are not logged in.", HOW_TO_LOG_IN)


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
            answer = error_response(request, error)
        return await answer(scope, receive, send_with_headers)

    return serve

"""This module builds the HTTP API from the route table, with every error as a problem document."""

from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response

from relayd.daemon.runtime import Runtime
from relayd_api.routes import ROUTES
from relayd_auth.errors import RelaydError, Unauthenticated
from relayd_sync.server.http_server import ProblemResponse, answer_with_problem


def create_app(runtime: Runtime) -> Starlette:
    app = Starlette(
        routes=ROUTES,
        exception_handlers={
            HTTPException: _no_route,
            ClientDisconnect: _client_disconnected,
            Unauthenticated: _challenge,
            RelaydError: answer_with_problem,
            Exception: answer_with_problem,
        },
    )
    app.router.redirect_slashes = False
    app.state.runtime = runtime
    return app


async def _no_route(request: Request, error: Exception) -> Response:
    assert isinstance(error, HTTPException)
    path = request.scope["path"]
    cause = f"There is no route {request.method} {path}."
    problem = ProblemResponse(error.status_code, cause, "api/openapi.yaml lists the routes.")
    # Starlette would name only the methods of the first route with this path.
    if allowed := {m for r in ROUTES if r.path_regex.match(path) for m in r.methods or ()}:
        problem.headers["allow"] = ", ".join(sorted(allowed))
    return problem


async def _client_disconnected(request: Request, error: Exception) -> Response:
    return ProblemResponse(400, "The request was cut short.", "Send it again.")


async def _challenge(request: Request, error: Exception) -> Response:
    problem = await answer_with_problem(request, error)
    problem.headers["www-authenticate"] = "Signature"
    return problem

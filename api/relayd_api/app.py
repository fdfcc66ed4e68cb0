"""The local HTTP API."""

import msgspec
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from relayd.daemon.runtime import Runtime
from relayd.links.syncing import sync
from relayd_auth.errors import RelaydError
from relayd_sync.serving import answer_with_problem


def create_app(runtime: Runtime) -> Starlette:
    async def post_sync(request: Request) -> Response:
        synced = await sync(runtime, (await request.json())["timeout"])
        return Response(msgspec.json.encode(synced))

    return Starlette(
        routes=[Route("/v1/sync", post_sync, methods=["POST"])],
        exception_handlers={RelaydError: answer_with_problem},
    )

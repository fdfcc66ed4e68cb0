"""This module defines a request as routes see it: authenticated, with its input and whom it acts
for.
"""

import codecs
import time
from collections.abc import Awaitable, Callable
from typing import Any, TypeVar

import msgspec
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

from relayd.access import grants
from relayd.common.parsing import decode_json
from relayd.daemon.runtime import Runtime
from relayd.seats.caller import Actor, Caller, identify, team_of
from relayd.store.node import Node
from relayd.teams.directory import Team
from relayd_auth.errors import BadInput, Refused
from relayd_auth.requests import ReceivedRequest, verify_request
from relayd_sync.server.http_server import read_body
from relayd_sync.storage.async_store import AsyncStore

T = TypeVar("T")

MAX_REQUEST_BYTES = 8 * 1024 * 1024  # the largest message, with every character escaped
_SEE_THE_SCHEMA = "api/openapi.yaml describes what this route takes."


class ApiCall:
    """Methods that take a node run inside a store job, so a revocation counts at once."""

    def __init__(self, request: Request, content: bytes) -> None:
        self.request = request
        self.runtime: Runtime = request.app.state.runtime
        self.store: AsyncStore[Node] = self.runtime.store
        self.path: dict[str, str] = request.path_params
        self.content = content
        self.key: bytes | None = None  # the signer; None for the owner

    def body(self, kind: type[T]) -> T:
        try:
            content = self.content.removeprefix(codecs.BOM_UTF8) or b"{}"
            return decode_json(content, kind)
        except ValueError as error:
            raise BadInput(f"The request body is not valid: {error}.", _SEE_THE_SCHEMA) from None

    def query(self, kind: type[T]) -> T:
        try:
            return msgspec.convert(dict(self.request.query_params), kind, strict=False)
        except msgspec.ValidationError as error:
            raise BadInput(f"The query is not valid: {error}.", _SEE_THE_SCHEMA) from None

    def grant(self, node: Node) -> grants.Grant | None:
        return None if self.key is None else grants.require_grant(node, self.key)

    def caller(self, node: Node, seat: str | None = None, *, team: str | None = None) -> Caller:
        """Who is asking, in the path's team unless another is named."""
        team, held = team or self.path.get("team"), self.grant(node)
        if held:
            grants.require_own_team(node, held, team or held.team_id)
            team, seat = held.team_id, seat or held.seat
        return Caller(
            team=team,
            seat=seat,
            pid=self.request.state.pid,
            team_is_fixed=team is not None,
            granted_seat=held.seat if held else None,
        )

    def team(self, node: Node, name: str | None = None) -> Team:
        return team_of(node, self.caller(node, team=name))

    def actor(self, node: Node, seat: str | None) -> Actor:
        return identify(node, self.caller(node, seat))


def json_response(value: Any, status: int = 200) -> Response:
    return Response(msgspec.json.encode(value), status, media_type="application/json")


class ApiRoute(Route):
    """A route carries what `openapi` says of it.

    It is the owner's alone, unless `keys` opens it.
    """

    def __init__(
        self,
        method: str,
        path: str,
        handler: Callable[[ApiCall], Awaitable[Response]],
        summary: str,
        *,
        query: type[msgspec.Struct] | None = None,
        body: type[msgspec.Struct] | None = None,
        answer: Any = None,
        statuses: tuple[int, ...] = (200,),
        media: dict[str, str] | None = None,  # answers that are not JSON, each in words
        headers: dict[str, str] | None = None,  # that it reads, each in words
        takes_stream: bool = False,  # Its handler reads the body, which may be any bytes.
        keys: bool = False,
        prefix: str = "/v1",
    ) -> None:
        super().__init__(prefix + path, self._serve, methods=[method], name=handler.__name__)
        self.method, self.handler, self.summary, self.keys = method, handler, summary, keys
        self.query, self.body, self.answer, self.statuses = query, body, answer, statuses
        self.media, self.headers = media or {}, headers or {}
        self.takes_stream = takes_stream

    async def _serve(self, request: Request) -> Response:
        content = b"" if self.takes_stream else await read_body(request, MAX_REQUEST_BYTES)
        call = ApiCall(request, content)
        if request.state.pid is None:
            call.key = await _authenticate(call)
            if not self.keys:
                raise Refused(
                    "A granted key may not do this.", "The owner can, on api.sock or with `relayd`."
                )
        return await self.handler(call)


route = ApiRoute


async def _authenticate(call: ApiCall) -> bytes:
    request, now = call.request, time.time()
    # The signature covers the target as it was sent, and `request.url` has decoded it.
    path, query = request.scope["raw_path"], request.scope["query_string"]
    target = (path + b"?" + query if query else path).decode("latin-1")
    url = f"http://{request.headers.get('host', '')}{target}"
    signer = verify_request(ReceivedRequest(request.method, url, request.headers, call.content))
    # A job of its own: a request that then fails must not be usable later.
    await call.store.write(lambda node: grants.consume_nonce(node, signer.key, signer.nonce, now))
    return signer.key

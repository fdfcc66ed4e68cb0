"""These routes ask for control actions, and show the audit log and the waiting approvals."""

import asyncio
import math
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from relayd.common.schema_types import Limit
from relayd.control import actions, audit
from relayd.control.actions import AnyAction, ControlRequest, Result, with_fields_of
from relayd.control.approvals import Approval
from relayd.control.client import ControlService
from relayd.store.node import Node
from relayd_api.calls import ApiCall, ApiRoute, json_response, route
from relayd_api.routes.events import STREAM, event
from relayd_sync.server.http_server import answer_with_problem, until_disconnected

_EVENTS = (
    "If the request accepts it and a person must approve: a `waiting` event with a `detail`, then "
    "either `result` or `problem`."
)


class ControlBody(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    sender: str | None = msgspec.field(name="from", default=None)
    timeout: actions.ApprovalTimeout = actions.DEFAULT_TIMEOUT_S


@with_fields_of(actions.Peek)
class PeekRequest(ControlBody, kw_only=True):
    scrollback: Annotated[int, Meta(ge=0, le=actions.MAX_SCROLLBACK)] = 0  # more is a 400 here


@with_fields_of(actions.Poke)
class PokeRequest(ControlBody):
    pass


@with_fields_of(actions.Keys)
class KeysRequest(ControlBody):
    pass


@with_fields_of(actions.Spawn)
class SpawnRequest(ControlBody, kw_only=True):
    node: str | None = None


@with_fields_of(actions.Stop)
class StopRequest(ControlBody):
    pass


class AuditQuery(audit.AuditFilter, kw_only=True):
    since_s: Annotated[float, Meta(ge=0, le=1e10)] | None = None
    before: Annotated[int, Meta(ge=1, le=2**53)] | None = None
    limit: Limit = 50


async def _while_granted(call: ApiCall, sender: str | None) -> None:
    """Ends only by raising, once a key has lost its seat."""

    def require_seat(node: Node) -> None:
        call.actor(node, sender)

    await call.store.until(require_seat, math.inf)


class _ControlResponse(Response):
    """The request lasts as long as its connection, so a client withdraws it by leaving.

    A stream begins only once a person is asked, so that an earlier refusal has its own status.
    """

    def __init__(
        self, call: ApiCall, asked: ControlBody, action: AnyAction, node: str | None = None
    ) -> None:
        super().__init__()
        self._call, self._sender = call, asked.sender
        self._order = ControlRequest(call.path["seat"], action, node, asked.timeout)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call, said = self._call, asyncio.Queue[str]()
        asking = call.runtime.part(ControlService).ask(
            lambda node: call.actor(node, self._sender), self._order, said.put_nowait
        )
        work, gone = (
            asyncio.create_task(asking),
            asyncio.create_task(until_disconnected(call.request)),
        )
        held = asyncio.create_task(said.get())
        ends: list[asyncio.Task[Any]] = [work, gone]
        streaming = False
        try:
            await asyncio.wait([*ends, held], return_when=asyncio.FIRST_COMPLETED)
            if held.done() and call.key:
                ends.append(asyncio.create_task(_while_granted(call, self._sender)))
            if streaming := held.done() and STREAM in call.request.headers.get("accept", ""):
                headers = [(b"content-type", STREAM.encode()), (b"cache-control", b"no-store")]
                await send({"type": "http.response.start", "status": 200, "headers": headers})
                waiting = event("waiting", {"detail": held.result()})
                await send({"type": "http.response.body", "body": waiting, "more_body": True})
            done, _ = await asyncio.wait(ends, return_when=asyncio.FIRST_COMPLETED)
            if gone in done:
                return
            name, response = (
                "result",
                json_response((work if work in done else done.pop()).result()),
            )
        except Exception as error:
            name, response = "problem", await answer_with_problem(call.request, error)
        finally:
            for task in (*ends, held):
                task.cancel()
        if streaming:
            last = event(name, msgspec.json.decode(response.body))
            await send({"type": "http.response.body", "body": last})
        else:
            await response(scope, receive, send)


async def list_audit(call: ApiCall) -> Response:
    wanted = call.query(AuditQuery)
    return json_response(await call.store.read(lambda node: audit.find(node, wanted)))


async def list_approvals(call: ApiCall) -> Response:
    caller = await call.store.read(call.caller)
    return json_response(await call.runtime.part(ControlService).approvals.shown_to(caller))


def _action(action: type[AnyAction], summary: str, body: type[ControlBody]) -> ApiRoute:
    async def handler(call: ApiCall) -> Response:
        request = call.body(body)
        fields = msgspec.structs.asdict(request)
        return _ControlResponse(call, request, action.of(fields), fields.get("node"))

    handler.__name__ = str(action.__struct_config__.tag)  # the route's operationId
    path = f"/teams/{{team}}/seats/{{seat}}/{handler.__name__}"
    return route(
        "POST", path, handler, summary, body=body, answer=Result, media={STREAM: _EVENTS}, keys=True
    )


ROUTES = [
    _action(actions.Peek, "A seat's screen, or the end of its transcript", PeekRequest),
    _action(actions.Poke, "Put stamped text into an agent's input", PokeRequest),
    _action(actions.Keys, "Press keys in an agent's pane", KeysRequest),
    _action(actions.Spawn, "Start an agent definition in this seat", SpawnRequest),
    _action(actions.Stop, "End a seat's agent", StopRequest),
    route(
        "GET",
        "/audit",
        list_audit,
        "The control requests that this machine has had",
        query=AuditQuery,
        answer=list[audit.Numbered],
    ),
    route(
        "GET",
        "/approvals",
        list_approvals,
        "The requests and prompts that a person here may answer",
        answer=list[Approval],
    ),
]

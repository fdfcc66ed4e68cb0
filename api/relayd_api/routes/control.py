"""Peek, poke, spawn and stop, and what this machine has been asked."""

import asyncio
import math
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

import msgspec
from msgspec import Meta
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from relayd import stated
from relayd.control import actions, audit
from relayd.control.actions import AnyAction, Order, Result
from relayd.control.approvals import Approval
from relayd.control.asking import Control
from relayd.node import Node
from relayd_api.calls import Call, Operation, answer, route
from relayd_api.routes.events import STREAM, event
from relayd_api.routes.messages import Limit
from relayd_sync.serving import answer_with_problem

_EVENTS = (
    "If the request accepts it and a person must approve: a `waiting` event with a `detail`, then "
    "either `result` or `problem`."
)


class Asked(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    sender: str | None = msgspec.field(name="from", default=None)
    timeout: Annotated[float, Meta(ge=0, le=actions.MAX_TIMEOUT_S)] = actions.DEFAULT_TIMEOUT_S


class PeekRequest(Asked, kw_only=True):
    scrollback: Annotated[int, Meta(ge=0, le=actions.MAX_SCROLLBACK)] = 0
    colour: bool = False


class PokeRequest(Asked, kw_only=True):
    text: Annotated[str, stated.characters(actions.MAX_POKE, least=1)]


class KeysRequest(Asked, kw_only=True):
    keys: Annotated[tuple[str, ...], Meta(min_length=1, max_length=actions.MAX_KEYS)]


class SpawnRequest(Asked, kw_only=True):
    agent: str
    node: str | None = None
    project: str | None = None
    room: Annotated[str | None, Meta(description="The full id of a room for it to join.")] = None
    idle_stop: Annotated[float | None, Meta(description="Seconds that it may go unwatched.")] = None
    task: Annotated[str | None, Meta(description="A ready task for it to hold.")] = None
    worktree: Annotated[bool, Meta(description="Give that task its own Git worktree.")] = False


class StopRequest(Asked, kw_only=True):
    force: bool = False


class AuditQuery(audit.Filter, kw_only=True):
    since_s: Annotated[float, Meta(ge=0, le=1e10)] | None = None
    before: Annotated[int, Meta(ge=1, le=2**53)] | None = None
    limit: Limit = 50


async def _while_granted(call: Call, sender: str | None) -> None:
    """Ends only by raising, once a key has lost its seat."""

    def require_seat(node: Node) -> None:
        call.actor(node, sender)

    await call.store.until(require_seat, math.inf)


async def _until_gone(call: Call) -> None:
    while (await call.request.receive())["type"] != "http.disconnect":
        pass


class _Carried(Response):
    """The request lasts as long as its connection, so a client withdraws it by leaving.

    A stream begins only once a person is asked, so that an earlier refusal has its own status.
    """

    def __init__(
        self, call: Call, asked: Asked, action: AnyAction, node: str | None = None
    ) -> None:
        super().__init__()
        self._call, self._sender = call, asked.sender
        self._order = Order(call.path["seat"], action, node, asked.timeout)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        call, said = self._call, asyncio.Queue[str]()
        asking = call.runtime.part(Control).ask(
            lambda node: call.actor(node, self._sender), self._order, said.put_nowait
        )
        work, gone = asyncio.create_task(asking), asyncio.create_task(_until_gone(call))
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
            name, response = "result", answer((work if work in done else done.pop()).result())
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


async def peek(call: Call) -> Response:
    asked = call.body(PeekRequest)
    return _Carried(call, asked, actions.Peek(scrollback=asked.scrollback, colour=asked.colour))


async def poke(call: Call) -> Response:
    asked = call.body(PokeRequest)
    return _Carried(call, asked, actions.Poke(text=asked.text))


async def keys(call: Call) -> Response:
    asked = call.body(KeysRequest)
    return _Carried(call, asked, actions.Keys(keys=asked.keys))


async def spawn(call: Call) -> Response:
    asked = call.body(SpawnRequest)
    return _Carried(call, asked, actions.Spawn.of(msgspec.structs.asdict(asked)), asked.node)


async def stop(call: Call) -> Response:
    asked = call.body(StopRequest)
    return _Carried(call, asked, actions.Stop(force=asked.force))


async def list_audit(call: Call) -> Response:
    wanted = call.query(AuditQuery)
    return answer(await call.store.read(lambda node: audit.find(node, wanted)))


async def list_approvals(call: Call) -> Response:
    return answer(call.runtime.part(Control).desk.approvals.waiting())


def _action(
    handler: Callable[[Call], Awaitable[Response]], summary: str, body: type[Asked]
) -> Operation:
    path = f"/teams/{{team}}/seats/{{seat}}/{handler.__name__}"
    return route(
        "POST", path, handler, summary, body=body, answer=Result, media={STREAM: _EVENTS}, keys=True
    )


ROUTES = [
    _action(peek, "A seat's screen, or the end of its transcript", PeekRequest),
    _action(poke, "Put stamped text into an agent's input", PokeRequest),
    _action(keys, "Press keys in an agent's pane", KeysRequest),
    _action(spawn, "Start an agent definition in this seat", SpawnRequest),
    _action(stop, "End a seat's agent", StopRequest),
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
        "The requests that wait for a person here",
        answer=list[Approval],
    ),
]

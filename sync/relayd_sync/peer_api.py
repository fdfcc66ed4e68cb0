"""The routes that a link offers. A key that shares no team with this node can only ask to join."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from typing import TYPE_CHECKING, TypeVar

import msgspec
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Message, Send

from relayd_auth.errors import BadInput, Refused, RelaydError, Unauthenticated
from relayd_auth.requests import ReceivedRequest, verify_request
from relayd_sync import frames, outgoing, protocol
from relayd_sync.events import Misbehaviour
from relayd_sync.feed import feed
from relayd_sync.link import Link
from relayd_sync.log import Log
from relayd_sync.serving import answer_with_problem, read_body

if TYPE_CHECKING:
    from relayd_sync.engine import Engine

T = TypeVar("T")
Handler = Callable[["Engine", Link, bytes], Awaitable[Response]]

STALLED_S = 25.0  # past the keepalive's 20 s, so that a dead link is not taken for a bad reader
_WRITE_BYTES = 128 * 1024
_MAX_STRANGER_BYTES = 4096
_MAX_LINKS_PER_KEY = 4


def peer_app(engine: "Engine") -> Starlette:
    def route(path: str, handler: Handler) -> Route:
        async def endpoint(request: Request) -> Response:
            link: Link = request.state.link
            known = link.dialled or link.followed
            limit = frames.MAX_FRAME_BYTES if known else _MAX_STRANGER_BYTES
            body = await read_body(request, limit)
            _authenticate(engine, link, request, body)
            return await handler(engine, link, body)

        return Route(path, endpoint, methods=["POST"])

    return Starlette(
        routes=[
            route(protocol.FOLLOW, _follow),
            route(protocol.FETCH, _fetch),
            route(protocol.COMPARE, _compare),
            route(protocol.JOIN, _join),
        ],
        exception_handlers={RelaydError: answer_with_problem, Exception: answer_with_problem},
    )


def _authenticate(engine: "Engine", link: Link, request: Request, body: bytes) -> None:
    # Age is not checked, since a wrong clock must not stop mail. A replay is ruled out instead:
    # the request names this node, and counts only on a link that its signer has authenticated.
    url = f"http://{protocol.authority(engine.core.me)}{request.url.path}"
    received = ReceivedRequest(request.method, url, request.headers, body)
    if verify_request(received, check_age=False).key != link.peer:
        raise Unauthenticated("The request was signed by another key than the link's.")


def _decode(body: bytes, kind: type[T]) -> T:
    try:
        return msgspec.msgpack.decode(body, type=kind)
    except (ValueError, RecursionError) as error:
        raise BadInput(f"The request cannot be decoded ({error}).") from None


def _not_shared() -> Refused:
    return Refused(
        "The peer does not count this node as a member of its teams.",
        "If this node was removed, run `relayd peer remove`. If it has just joined, this clears "
        "once the peer hears of it.",
    )


async def _follow(engine: "Engine", link: Link, body: bytes) -> Response:
    if link.followed or not await engine.store.read(lambda log: log.shared_with(link.peer)):
        raise _not_shared()
    link.followed = True
    if not link.dialled:
        _end_surplus_links(engine, link.peer)
        engine.start_following(link)
    return _Frames(engine, link, feed(engine, link))


def _end_surplus_links(engine: "Engine", peer: bytes) -> None:
    """Each link costs memory and slows every step. The oldest go, as they may well be dead."""
    inbound = [x for x in engine.links.values() if x.peer == peer and x.followed and not x.dialled]
    for link in inbound[:-_MAX_LINKS_PER_KEY]:
        engine.punish(link, Misbehaviour(f"opened more than {_MAX_LINKS_PER_KEY} links at once"))


async def _fetch(engine: "Engine", link: Link, body: bytes) -> Response:
    request, read = _decode(body, protocol.FetchRequest), engine.store.read
    if request.team not in await read(lambda log: log.shared_with(link.peer)):
        raise _not_shared()
    batches = await read(
        lambda log: outgoing.backlog(log, request.team, request.want, request.have)
    )

    async def stream() -> AsyncIterator[bytes]:
        while batch := await read(lambda _: next(batches, None)):
            yield frames.encode(batch)

    return _Frames(engine, link, stream())


async def _compare(engine: "Engine", link: Link, body: bytes) -> Response:
    theirs = _decode(body, protocol.Clocks).teams

    def compare(log: Log) -> protocol.Comparison:
        with log.db.snapshot():
            teams = log.shared_with(link.peer) & theirs.keys()
            return protocol.Comparison(
                {team: log.clock(team) for team in teams},
                not any(outgoing.lacking(log, team, theirs[team].tips) for team in teams),
            )

    return Response(msgspec.msgpack.encode(await engine.store.read(compare)))


async def _join(engine: "Engine", link: Link, body: bytes) -> Response:
    request = _decode(body, protocol.JoinRequest)
    await engine.store.write(
        lambda log: log.admit_invited(request.team, link.peer, request.name, request.secret)
    )
    return Response(status_code=204)


class _Frames(StreamingResponse):
    """A stream of frames that gives up on a peer that stops reading."""

    def __init__(self, engine: "Engine", link: Link, content: AsyncIterator[bytes]) -> None:
        super().__init__(content)
        self._stalled = lambda: engine.punish(
            link, Misbehaviour("stopped reading what it asked for")
        )

    async def stream_response(self, send: Send) -> None:
        async def send_watched(message: Message) -> None:
            body = message.get("body", b"")
            # In pieces, so that a slow link is seen to move.
            pieces = [body[i : i + _WRITE_BYTES] for i in range(0, len(body), _WRITE_BYTES)]
            parts: list[Message] = [{**message, "body": piece} for piece in pieces]
            for part in parts or [message]:
                alarm = asyncio.get_running_loop().call_later(STALLED_S, self._stalled)
                try:
                    await send(part)
                finally:
                    alarm.cancel()

        await super().stream_response(send_watched)

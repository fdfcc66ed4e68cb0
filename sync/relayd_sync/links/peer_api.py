"""This module serves the routes of a link. A key that shares no team can only ask to join."""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable
from contextlib import suppress
from typing import TypeVar

import msgspec
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route
from starlette.types import Message, Send

from relayd_auth.errors import BadInput, Refused, RelaydError, Unauthenticated
from relayd_auth.requests import ReceivedRequest, verify_request
from relayd_sync.links.feed import LogTail, feed
from relayd_sync.links.guard import PeerGuard
from relayd_sync.links.link import Link
from relayd_sync.links.state import EngineState
from relayd_sync.replication import frames, old_peers, protocol, queries
from relayd_sync.server.http_server import answer_with_problem, read_body
from relayd_sync.storage.events import ProtocolViolation
from relayd_sync.storage.log import Log

T = TypeVar("T")
PeerHandler = Callable[[Link, bytes], Awaitable[Response]]

STALLED_S = 25.0  # past the keepalive's 20 s, so that a dead link is not taken for a bad reader
_WRITE_BYTES = 128 * 1024
_MAX_NON_MEMBER_BYTES = 4096
_MAX_LINKS_PER_KEY = 4
_MAX_LINK_WAIT_S = 10.0


class PeerApi:
    """This serves the peer API's requests, on every link."""

    def __init__(
        self, state: EngineState, guard: PeerGuard, start_following: Callable[[Link], None]
    ) -> None:
        self._state = state
        self._guard = guard
        self._start_following = start_following
        self._tail = LogTail(state.store)
        self.app = Starlette(
            exception_handlers={RelaydError: answer_with_problem, Exception: answer_with_problem}
        )
        self.add_route(protocol.FOLLOW, self._follow)
        self.add_route(protocol.FETCH, self._fetch)
        self.add_route(protocol.COMPARE, self._compare)
        self.add_route(protocol.JOIN, self._join)

    def add_route(self, path: str, handler: PeerHandler) -> None:
        async def endpoint(request: Request) -> Response:
            link: Link = request.state.link
            known = link.dialled or link.followed
            limit = frames.MAX_FRAME_BYTES if known else _MAX_NON_MEMBER_BYTES
            body = await read_body(request, limit)
            self._authenticate(link, request, body)
            return await handler(link, body)

        self.app.router.routes.append(Route(path, endpoint, methods=["POST"]))

    def _authenticate(self, link: Link, request: Request, body: bytes) -> None:
        # Age is not checked, since a wrong clock must not stop mail. A replay is ruled out
        # instead: the request names this node, and counts only on its signer's own link.
        url = f"http://{protocol.authority(self._state.core.me)}{request.url.path}"
        received = ReceivedRequest(request.method, url, request.headers, body)
        if verify_request(received, check_age=False).key != link.peer:
            raise Unauthenticated("The request was signed by another key than the link's.")

    async def _follow(self, link: Link, body: bytes) -> Response:
        if link.followed or not await self._state.store.read(
            lambda log: log.shared_with(link.peer)
        ):
            raise _not_shared()
        link.followed = True
        if not link.dialled:
            self._end_surplus_links(link.peer)
            await self._pace_new_link(link.peer)
            self._start_following(link)
        return _FrameResponse(self._guard, link, feed(self._state, self._tail, link))

    async def _pace_new_link(self, peer: bytes) -> None:
        """The debt is bounded, or links that gave up would shut their node out for long."""
        at_limit = self._guard.rates.wait_s(peer, "new links") > _MAX_LINK_WAIT_S - 1
        await asyncio.sleep(self._guard.rates.charge(peer, "new links", 0 if at_limit else 1))

    def _end_surplus_links(self, peer: bytes) -> None:
        """Each link costs memory and slows every step. The oldest go, as they may be dead."""
        inbound = [
            x for x in self._state.links.values() if x.peer == peer and x.followed and not x.dialled
        ]
        for link in inbound[:-_MAX_LINKS_PER_KEY]:
            self._guard.drop_for_violation(
                link, ProtocolViolation(f"opened more than {_MAX_LINKS_PER_KEY} links at once")
            )

    async def _fetch(self, link: Link, body: bytes) -> Response:
        request, read = decode_request(body, protocol.FetchRequest), self._state.store.read
        if request.team not in await read(lambda log: log.shared_with(link.peer)):
            raise _not_shared()
        backlog = await read(
            lambda log: queries.Backlog(log, request.team, request.want, request.have)
        )

        batch = await read(backlog.next_batch)
        if batch and not old_peers.readable_part(batch, request.capability).events:
            raise old_peers.needs_upgrading("This node")

        async def stream() -> AsyncIterator[bytes]:
            nonlocal batch
            while batch:
                readable = old_peers.readable_part(batch, request.capability)
                yield frames.encode(readable)
                if readable is not batch:
                    raise _BrokenOff
                batch = await read(backlog.next_batch)

        return _FrameResponse(self._guard, link, stream())

    async def _compare(self, link: Link, body: bytes) -> Response:
        theirs = decode_request(body, protocol.Clocks).teams

        def compare(log: Log) -> protocol.Comparison:
            with log.db.snapshot():
                teams = log.shared_with(link.peer) & theirs.keys()
                return protocol.Comparison(
                    {team: log.clock(team) for team in teams},
                    not any(queries.missing_tips(log, team, theirs[team].tips) for team in teams),
                )

        return Response(msgspec.msgpack.encode(await self._state.store.read_settled(compare)))

    async def _join(self, link: Link, body: bytes) -> Response:
        request = decode_request(body, protocol.JoinRequest)

        def admit(log: Log) -> None:
            with log.transaction():  # the invitation comes first, so a stranger learns nothing
                log.admit_invited(request.team, link.peer, request.name, request.secret)
                old_peers.require_able_to_join(log, request.team, request.capability, "This node")

        await self._state.store.write(admit)
        return Response(status_code=204)


def decode_request(body: bytes, kind: type[T]) -> T:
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


class _BrokenOff(Exception):
    """This leaves an answer unfinished. A peer retries that, and blames one that ends short."""


class _FrameResponse(StreamingResponse):
    """This response streams frames, and drops a peer that stops reading."""

    def __init__(self, guard: PeerGuard, link: Link, content: AsyncIterator[bytes]) -> None:
        super().__init__(content)
        self._stalled = lambda: guard.drop_for_violation(
            link, ProtocolViolation("stopped reading what it asked for")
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

        with suppress(_BrokenOff):
            await super().stream_response(send_watched)

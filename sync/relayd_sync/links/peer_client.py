"""This module sends signed requests to a peer, with httpx, over the channels of one link."""

import asyncio
from collections.abc import AsyncGenerator, AsyncIterable, AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager, contextmanager
from typing import Any

import asyncssh
import httpcore
import httpx
import msgspec

from relayd_auth.errors import Refused, RelaydError, Unreachable, error_for_status
from relayd_auth.keys import SigningKey
from relayd_auth.requests import SignRequests
from relayd_sync.replication import protocol
from relayd_sync.replication.frames import MAX_FRAME_BYTES, Frame, FrameReader
from relayd_sync.storage.events import ProtocolViolation
from relayd_sync.transport.channel import SshChannel
from relayd_sync.transport.ssh import SshConnection

MAX_REQUESTS = 6
FRAME_GRACE_S = 25.0  # past the keepalive's 20 s, so that a dead link is not taken for a liar
SLOWEST_BYTES_PER_S = 4000
_MAX_PROBLEM_BYTES = 4096
_READ_BYTES = 512 * 1024
_UNFINISHED = "began a frame and never finished it"
_UNANSWERED = "did not answer a request for events that it had announced"


class PeerClient:
    """This client calls one peer's API, and holds the peer to deadlines and size limits."""

    def __init__(self, connection: SshConnection, key: SigningKey, *, bulk: bool = False) -> None:
        self._http = httpx.AsyncClient(
            base_url=f"http://{protocol.authority(connection.peer)}",
            transport=_LinkTransport(_ChannelBackend(connection, bulk)),
            auth=SignRequests(key),
            timeout=None,  # the link's keepalive ends a request that nobody will answer
            trust_env=False,
        )

    async def ask(self, route: str, body: msgspec.Struct) -> bytes:
        with _link_errors():
            async with self._post(route, body) as response:
                await _raise_for_problem(response)
                return await _read(response, MAX_FRAME_BYTES)

    async def pieces(self, route: str, body: msgspec.Struct) -> AsyncGenerator[bytes, None]:
        """An empty piece once the answer begins, then its body. The caller limits time and size."""
        with _link_errors():
            async with self._post(route, body) as response:
                await _raise_for_problem(response)
                yield b""
                async for piece in response.aiter_raw():
                    yield piece

    async def frames(
        self, route: str, body: msgspec.Struct | None = None
    ) -> AsyncGenerator[Frame, None]:
        """Only a follow may fall silent, and only between frames."""
        silence = None if route == protocol.FOLLOW else FRAME_GRACE_S
        reader = FrameReader()
        allowance = FRAME_GRACE_S  # for finishing the frame in hand; bytes that arrive earn more
        clock = asyncio.get_running_loop().time
        with _link_errors():
            async with AsyncExitStack() as stack:
                async with _within(silence, _UNANSWERED):
                    response = await stack.enter_async_context(self._post(route, body))
                    await _raise_for_problem(response)
                chunks = response.aiter_raw()
                while True:
                    unfinished, began = reader.pending_bytes > 0, clock()
                    limit = (allowance, _UNFINISHED) if unfinished else (silence, _UNANSWERED)
                    async with _within(*limit):
                        chunk = await anext(chunks, None)
                    if chunk is None:
                        return
                    if unfinished:
                        earned = len(chunk) / SLOWEST_BYTES_PER_S - (clock() - began)
                        allowance = min(allowance + earned, FRAME_GRACE_S)
                    for frame in reader.feed(chunk):
                        allowance = FRAME_GRACE_S
                        yield frame

    def _post(self, route: str, body: msgspec.Struct | None) -> Any:
        return self._http.stream(
            "POST", route, content=msgspec.msgpack.encode(body) if body else None
        )


@asynccontextmanager
async def _within(seconds: float | None, fault: str) -> AsyncIterator[None]:
    try:
        async with asyncio.timeout(seconds):
            yield
    except TimeoutError:
        raise ProtocolViolation(fault) from None


@contextmanager
def _link_errors() -> Iterator[None]:
    try:
        yield
    except (asyncssh.Error, OSError, httpcore.NetworkError, httpcore.ProtocolError) as error:
        raise Unreachable(f"The link closed ({error}).") from None


async def _read(response: httpx.Response, limit: int) -> bytes:
    content = bytearray()
    async for chunk in response.aiter_raw():
        content += chunk
        if len(content) > limit:
            raise ProtocolViolation(f"sent an answer of more than {limit} bytes")
    return bytes(content)


class _PeerProblem(msgspec.Struct):
    detail: str
    next_step: str = ""


async def _raise_for_problem(response: httpx.Response) -> None:
    if response.is_success:
        return
    try:
        problem = msgspec.json.decode(await _read(response, _MAX_PROBLEM_BYTES), type=_PeerProblem)
    except (ValueError, RecursionError):
        raise Refused(
            f"The peer answered {response.status_code} to {response.url.path}.",
            "Run the same release of relayd on both machines.",
        ) from None
    kind: type[RelaydError] = error_for_status(response.status_code)
    raise kind(problem.detail, problem.next_step)


class _ChannelStream(httpcore.AsyncNetworkStream):
    def __init__(self, channel: SshChannel, bulk: bool) -> None:
        self._channel, self._bulk = channel, bulk

    async def read(self, max_bytes: int, timeout: float | None = None) -> bytes:
        # httpcore takes more than the 64 KiB that it asks for, and each read costs it much.
        return await self._channel.read(_READ_BYTES if self._bulk else max_bytes)

    async def write(self, buffer: bytes, timeout: float | None = None) -> None:
        self._channel.write(buffer)
        await self._channel.drain()

    async def aclose(self) -> None:
        self._channel.close()

    def get_extra_info(self, info: str) -> Any:
        return self._channel.at_eof() if info == "is_readable" else None


class _ChannelBackend(httpcore.AsyncNetworkBackend):
    def __init__(self, connection: SshConnection, bulk: bool) -> None:
        self._connection, self._bulk = connection, bulk

    async def connect_tcp(self, *args: Any, **kwargs: Any) -> _ChannelStream:
        return _ChannelStream(await self._connection.open_channel(bulk=self._bulk), self._bulk)


class _ResponseStream(httpx.AsyncByteStream):
    def __init__(self, response: httpcore.Response) -> None:
        self._response = response

    async def __aiter__(self) -> AsyncIterator[bytes]:
        assert isinstance(self._response.stream, AsyncIterable)
        async for chunk in self._response.stream:
            yield chunk

    async def aclose(self) -> None:
        await self._response.aclose()


class _LinkTransport(httpx.AsyncBaseTransport):
    def __init__(self, backend: _ChannelBackend) -> None:
        self._pool = httpcore.AsyncConnectionPool(
            network_backend=backend, max_connections=MAX_REQUESTS
        )

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        response = await self._pool.handle_async_request(
            httpcore.Request(
                request.method,
                str(request.url),
                headers=request.headers.raw,
                content=request.content,
            )
        )
        return httpx.Response(
            response.status, headers=response.headers, stream=_ResponseStream(response)
        )

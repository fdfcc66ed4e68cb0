"""This module gives one connection to one NATS server, and hides the client library.

A connection never reconnects. Its owner opens another, so that nothing is replayed unseen and no
server is dialled on a server's word.
"""

import asyncio
from collections.abc import AsyncIterator, Awaitable, Callable, Iterator
from contextlib import (
    AbstractAsyncContextManager,
    asynccontextmanager,
    contextmanager,
    suppress,
)
from typing import TypeVar

import nats.errors
from nats.aio.client import Client
from nats.aio.msg import Msg

from relayd_sync.broker import nats_errors
from relayd_sync.broker.errors import (
    BrokerError,
    BrokerLying,
)
from relayd_sync.broker.login import client_options
from relayd_sync.broker.settings import BrokerSetting

T = TypeVar("T")

TIMEOUT_S = 5
_PING_S = 10
_DRAIN_S = 2 * _PING_S  # how long a slow link may take to carry what is queued on it
_HEADER_BYTES = 512  # Headers count towards the server's limit on a payload.


class CoreConnection:
    """This is plain NATS, which stores nothing. A failure of the broker is a `BrokerError`."""

    def __init__(self, url: str) -> None:
        self.url = url
        self._client = Client()
        self._failure: BaseException | None = None
        self._ended = asyncio.Event()

    @property
    def max_payload(self) -> int:
        """The most bytes that one `publish` or `broadcast` takes."""
        return self._client.max_payload - _HEADER_BYTES

    async def open(self, setting: BrokerSetting) -> None:
        try:
            async with asyncio.timeout(2 * TIMEOUT_S):
                await self._client.connect(
                    self.url,
                    error_cb=self._on_error,
                    closed_cb=self._on_closed,
                    allow_reconnect=False,
                    max_reconnect_attempts=1,
                    reconnect_time_wait=0,
                    connect_timeout=TIMEOUT_S,
                    ping_interval=_PING_S,
                    no_echo=True,
                    **client_options(self.url, setting.login),
                )
            if not self._client.is_connected:
                raise ConnectionResetError("connection closed")
        except (*nats_errors.FAILURES, ValueError) as error:
            await self.close()
            cause = self._failure if isinstance(error, nats.errors.NoServersError) else error
            raise nats_errors.explain_login(cause or error, self.url) from None

    async def close(self) -> None:
        with suppress(*nats_errors.FAILURES):
            async with asyncio.timeout(0.25):
                await self._client.close()

    async def wait_until_lost(self) -> BrokerError:
        await self._ended.wait()
        return nats_errors.explain(
            self._failure or self._client.last_error or EOFError("closed"), self.url
        )

    async def broadcast(self, subject: str, data: bytes) -> None:
        """Send to whoever subscribes now, apart from this connection. Nothing is stored."""
        with self._explaining():
            await self._client.publish(subject, data)

    def subscribe(
        self, subject: str, receive: Callable[[str, bytes], None]
    ) -> AbstractAsyncContextManager[None]:
        """`receive` gets the subject and bytes of each message, and must not block or raise."""

        async def on_message(message: Msg) -> None:
            receive(message.subject, message.data)

        return self._subscribed(subject, on_message)

    async def flush(self) -> None:
        """Wait until the server has all that was sent."""
        with self._explaining():
            await self._client.flush(_DRAIN_S)

    @asynccontextmanager
    async def _subscribed(
        self, subject: str, receive: Callable[[Msg], Awaitable[None]]
    ) -> AsyncIterator[None]:
        with self._explaining():
            subscription = await self._client.subscribe(subject, cb=receive)
        try:
            await self.flush()
            yield
        finally:
            with suppress(*nats_errors.FAILURES):
                await subscription.unsubscribe()

    async def _answer(self, request: Awaitable[T], seconds: float = 0) -> T:
        """On a slow link an answer queues behind other bytes, so a ping first waits those out."""
        answer, clock = asyncio.ensure_future(request), asyncio.get_running_loop().time
        try:
            await asyncio.wait([answer], timeout=seconds or TIMEOUT_S)
            if not answer.done():
                began = clock()
                await self.flush()
                await asyncio.wait([answer], timeout=clock() - began)
            if not answer.done():
                raise TimeoutError
            return answer.result()
        finally:
            if not answer.cancel() and not answer.cancelled():
                answer.exception()  # Otherwise asyncio logs one that nobody was left to take.

    @contextmanager
    def _explaining(self) -> Iterator[None]:
        task = asyncio.current_task()
        cancelled = task.cancelling() if task else 0
        try:
            yield
        except nats_errors.FAILURES as error:
            raise nats_errors.explain(self._failure or error, self.url) from None
        except (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError):
            raise BrokerLying(
                f"The broker at {self.url} gave an answer that is not NATS."
            ) from None
        finally:
            # The client's waits swallow a cancellation that arrives together with the answer.
            if task and task.cancelling() > cancelled:
                raise asyncio.CancelledError

    async def _on_error(self, error: Exception) -> None:
        if not isinstance(error, nats.errors.SlowConsumerError):
            self._failure = error
            if "permissions violation" in str(error):
                self._ended.set()

    async def _on_closed(self) -> None:
        self._ended.set()

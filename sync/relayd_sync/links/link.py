"""This module holds the state of one live connection to a peer."""

import asyncio
from collections import deque
from collections.abc import Callable
from itertools import count

from relayd_auth.errors import RelaydError, Unreachable
from relayd_auth.keys import SigningKey
from relayd_sync.links.peer_client import MAX_REQUESTS, PeerClient
from relayd_sync.server.http_server import HttpServer
from relayd_sync.storage.async_store import Notifier
from relayd_sync.transport.channel import SshChannel
from relayd_sync.transport.ssh import SshConnection
from relayd_sync.util.tasks import BackgroundTasks

_MAX_QUEUED_SIGNAL_BYTES = 4 * 1024 * 1024
_numbers = count(1)


class Link:
    """A link is one connection to a peer, with its client, its tasks and its queued signals."""

    def __init__(
        self,
        connection: SshConnection,
        key: SigningKey,
        server: HttpServer,
        tasks: BackgroundTasks,
        *,
        dialled: bool,
    ) -> None:
        self.number = next(_numbers)
        self.peer = connection.peer
        self.dialled = dialled
        self.connection = connection
        self.client = PeerClient(connection, key)
        self.file_client = PeerClient(connection, key, bulk=True)  # with channels of its own
        self.tasks = tasks  # they end with the link
        self.outgoing_ready = Notifier()  # there may be something to send
        self.version: str | None = None  # known once the peer has let us follow it
        self.capability = 1
        self.followed = False
        self.on_hello: Callable[[], None] = lambda: None
        self._server = server
        self._channels = 0
        self._signals: deque[bytes] = deque()
        self._ending: asyncio.Future[RelaydError] = asyncio.get_running_loop().create_future()
        connection.serve = lambda channel: self.tasks.start(self._serve(channel))

    @property
    def is_up(self) -> bool:
        return self.version is not None and not self._ending.done()

    def end(self, why: RelaydError) -> None:
        if not self._ending.done():
            self._ending.set_result(why)

    async def run(self) -> RelaydError:
        """Return why the link ended."""
        self.tasks.start(self._watch_connection())
        try:
            return await self._ending
        finally:
            self.connection.close()
            await self.tasks.stop()

    def queue_signal(self, frame: bytes) -> None:
        """Signals are short-lived, so a peer that is not reading loses the oldest."""
        self._signals.append(frame)
        while sum(map(len, self._signals)) > _MAX_QUEUED_SIGNAL_BYTES or len(self._signals) > 512:
            self._signals.popleft()
        self.outgoing_ready.notify()

    def take_signals(self) -> bytes:
        queued = b"".join(self._signals)
        self._signals.clear()
        return queued

    async def _watch_connection(self) -> None:
        await self.connection.wait_closed()
        self.end(Unreachable(f"The link closed ({self.connection.lost or 'by the other side'})."))

    async def _serve(self, channel: SshChannel) -> None:
        self._channels += 1
        try:
            if self._channels <= 2 * MAX_REQUESTS:
                await self._server.serve(channel, channel, link=self)
        finally:
            self._channels -= 1
            channel.close()

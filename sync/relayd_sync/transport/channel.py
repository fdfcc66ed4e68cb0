"""This module adapts one SSH channel to the stream that hypercorn expects."""

import asyncio
import socket
from collections.abc import Iterator
from contextlib import contextmanager
from types import SimpleNamespace
from typing import Any

import asyncssh

# hypercorn asks a connection's socket for addresses, which a channel does not have.
_NO_ADDRESS = SimpleNamespace(family=socket.AF_UNIX, getpeername=str, getsockname=str)
_MAX_UNSENT_BYTES = 4 * 1024 * 1024


@contextmanager
def _ssh_errors_as_resets() -> Iterator[None]:
    try:
        yield
    except asyncssh.Error as error:
        raise ConnectionResetError(str(error)) from None


class SshChannel:
    """This is one channel of a link, as both a reader and a writer."""

    def __init__(
        self, reader: asyncssh.SSHReader[bytes], writer: asyncssh.SSHWriter[bytes]
    ) -> None:
        self._reader = reader
        self._writer = writer
        self.at_eof = reader.at_eof
        self.write = writer.write
        self.write_eof = writer.write_eof
        self.close = writer.close

    async def read(self, limit: int) -> bytes:
        with _ssh_errors_as_resets():
            return await self._reader.read(limit)

    async def drain(self) -> None:
        with _ssh_errors_as_resets():
            await self._writer.drain()
        # asyncssh heeds only the window that the peer claims, and never a full socket.
        while self._unsent_bytes() > _MAX_UNSENT_BYTES:
            await asyncio.sleep(0.05)

    def _unsent_bytes(self) -> int:
        connection = self._writer.get_extra_info("connection")
        transport = connection and connection._transport
        return transport.get_write_buffer_size() if transport else 0

    async def wait_closed(self) -> None:
        """Returns at once, so that a peer which never answers the close holds nothing up."""

    def get_extra_info(self, name: str) -> Any:
        return _NO_ADDRESS if name == "socket" else None

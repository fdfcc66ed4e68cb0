"""This module takes one file from one source. A neighbour sends it in ranges that let mail pass."""

import asyncio
import time
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, closing
from typing import Protocol

from relayd_auth.errors import Unreachable
from relayd_sync.files import protocol
from relayd_sync.files.catalog import NamedFile
from relayd_sync.files.partial import DamagedCopy, PartialFile
from relayd_sync.files.reference import CHUNK_BYTES, FileRef
from relayd_sync.files.store import FileStore
from relayd_sync.links.peer_client import FRAME_GRACE_S, SLOWEST_BYTES_PER_S, PeerClient
from relayd_sync.util.allocator import keep_large_buffers

_MIN_RANGE_BYTES = 16 * 1024
# On a link this fast, the channel's window keeps the queue short, and long ranges cost less.
_FAST_RANGE_BYTES = 1024 * 1024
_RANGE_S = 0.03
_RANGE_ROUND_TRIPS = 3
_CHECK_ROOM_EVERY_BYTES = 64 * CHUNK_BYTES


class RangeSizer:
    """Mail queues behind a range, so this sizes each to what the link carries in a moment."""

    def __init__(self) -> None:
        self.length = 4 * _MIN_RANGE_BYTES
        self._round_trip_s = FRAME_GRACE_S

    def measured(self, length: int, first_byte_s: float, total_s: float) -> None:
        # The least wait is the link's own. It creeps up, in case the network has changed.
        self._round_trip_s = min(self._round_trip_s * 1.02, first_byte_s)
        if length == self.length:
            goal_s = max(_RANGE_S, _RANGE_ROUND_TRIPS * self._round_trip_s)
            fitting = int(length * goal_s / max(total_s - self._round_trip_s, goal_s / 2))
            is_fast = fitting >= _FAST_RANGE_BYTES
            self.length = protocol.MAX_RANGE_BYTES if is_fast else max(fitting, _MIN_RANGE_BYTES)


class FileSource(Protocol):
    """A source gives the bytes of one file, which are yet to be checked."""

    async def hashes(self) -> bytes: ...

    def chunks(self, offset: int) -> AsyncGenerator[memoryview, None]: ...


class NeighbourSource:
    """This source is a neighbour that holds the file."""

    def __init__(self, client: PeerClient, sizer: RangeSizer, file: NamedFile) -> None:
        self._client, self._sizer, self._file = client, sizer, file

    async def hashes(self) -> bytes:
        async with asyncio.timeout(2 * FRAME_GRACE_S):
            return await self._client.ask(protocol.HASHES, protocol.FileRange(*self._file.key))

    def chunks(self, offset: int) -> AsyncGenerator[memoryview, None]:
        return _chunks(self._client, self._sizer, self._file, offset)


async def download(
    source: FileSource, store: FileStore, ref: FileRef, require_room: Callable[[], Awaitable[None]]
) -> None:
    """Return once the file is in the store. What was checked before a failure is kept."""
    await require_room()
    keep_large_buffers()
    with closing(PartialFile(store, ref, await source.hashes())) as partial:
        await asyncio.to_thread(partial.resume)
        writing: asyncio.Future[None] | None = None
        try:
            async with aclosing(source.chunks(partial.size)) as chunks:
                async for chunk in chunks:
                    if writing:
                        await writing
                        if partial.size % _CHECK_ROOM_EVERY_BYTES == 0:
                            await require_room()
                    writing = asyncio.ensure_future(asyncio.to_thread(partial.append, chunk))
        finally:
            if writing:
                await writing
        await asyncio.to_thread(partial.finish)


async def _chunks(
    client: PeerClient, sizer: RangeSizer, file: NamedFile, offset: int
) -> AsyncGenerator[memoryview, None]:
    """Two buffers take turns, so a chunk lasts only until the second after it is asked for."""
    chunk, spare = (memoryview(bytearray(min(CHUNK_BYTES, file.ref.size))) for _ in range(2))
    while offset < file.ref.size:
        length = min(sizer.length, file.ref.size - offset)
        end, began, first_byte_s = offset + length, time.monotonic(), 0.0
        give_up = began + FRAME_GRACE_S + length / SLOWEST_BYTES_PER_S
        request = protocol.FileRange(file.team, file.ref, offset, length)
        async with aclosing(client.pieces(protocol.READ, request)) as pieces:
            while True:
                async with asyncio.timeout(min(FRAME_GRACE_S, give_up - time.monotonic())):
                    piece = await anext(pieces, None)
                if piece is None:
                    break
                rest = memoryview(piece)
                first_byte_s = first_byte_s or time.monotonic() - began
                if offset + len(rest) > end:
                    raise DamagedCopy
                while part := rest[: CHUNK_BYTES - offset % CHUNK_BYTES]:
                    filled = offset % CHUNK_BYTES + len(part)
                    chunk[filled - len(part) : filled] = part
                    offset, rest = offset + len(part), rest[len(part) :]
                    if filled == CHUNK_BYTES or offset == file.ref.size:
                        yield chunk[:filled]
                        chunk, spare = spare, chunk
        if offset < end:
            raise Unreachable("The neighbour stopped sending the file.")
        sizer.measured(length, first_byte_s, time.monotonic() - began)

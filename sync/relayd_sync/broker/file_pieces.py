"""This module puts a file's bytes on the broker and takes them off, in sealed pieces."""

import asyncio
from collections.abc import AsyncGenerator, Awaitable, Iterable
from typing import TypeVar

from relayd_sync.broker import sealing
from relayd_sync.broker.connection import BrokerConnection
from relayd_sync.broker.file_index import MIN_PIECE_BYTES, RETENTION_S, FileOffer
from relayd_sync.broker.names import BrokerNames
from relayd_sync.broker.team_keys import TeamKeys
from relayd_sync.files.partial import DamagedCopy, MissingCopy
from relayd_sync.files.reference import CHUNK_BYTES, HASH_BYTES
from relayd_sync.util.allocator import keep_large_buffers

T = TypeVar("T")

# Mail shares the connection, and each request must end within its timeout on a slow one.
_PIECE_BYTES = 128 * 1024
_MAX_AT_ONCE = 8
_QUICK_S = 0.25
HASHES = -1  # The list of the chunks' hashes is stored like a chunk with this number.


def piece_bytes(connection: BrokerConnection) -> int:
    return max(MIN_PIECE_BYTES, min(_PIECE_BYTES, connection.max_payload - sealing.OVERHEAD))


class FilePieces:
    """These are the pieces of one offer."""

    def __init__(
        self, connection: BrokerConnection, keys: TeamKeys, names: BrokerNames, offer: FileOffer
    ) -> None:
        self._connection, self._keys, self._names, self._offer = connection, keys, names, offer
        self._stream = names.stream("files")
        self._at_once = 1

    async def make_stream(self) -> None:
        await self._connection.ensure_stream(
            self._stream, [self._names.wildcard("files")], max_age_s=RETENTION_S, max_per_subject=1
        )

    async def put(self, number: int, chunk: bytes) -> None:
        async def publish(start: int) -> None:
            subject = self._subject(number, start)
            piece = chunk[start : start + self._offer.piece_bytes]
            await self._connection.publish(subject, await self._keys.seal(subject, piece))

        await self._paced(map(publish, range(0, len(chunk), self._offer.piece_bytes)))

    async def hashes(self) -> bytes:
        await self.make_stream()
        return await self._get(HASHES, self._offer.ref.chunk_count * HASH_BYTES)

    async def chunks(self, offset: int) -> AsyncGenerator[memoryview, None]:
        size = self._offer.ref.size
        for start in range(offset, size, CHUNK_BYTES):
            yield memoryview(await self._get(start // CHUNK_BYTES, min(CHUNK_BYTES, size - start)))

    async def remove(self) -> None:
        await self.make_stream()
        await self._connection.purge(self._stream, self._names.wildcard("files", self._offer.id))

    def _subject(self, number: int, start: int) -> str:
        return self._names.subject("files", self._offer.id, f"{number} {start}")

    async def _get(self, number: int, length: int) -> bytes:
        async def read(start: int) -> bytes:
            subject = self._subject(number, start)
            if (message := await self._connection.last_message(self._stream, subject)) is None:
                raise MissingCopy
            try:
                return await self._keys.open(subject, message.data)
            except sealing.UnknownKey:
                raise MissingCopy from None
            except sealing.Altered:
                raise DamagedCopy from None

        return b"".join(await self._paced(map(read, range(0, length, self._offer.piece_bytes))))

    async def _paced(self, requests: Iterable[Awaitable[T]]) -> list[T]:
        """Keep more requests under way for as long as they end quickly."""
        keep_large_buffers()
        results: list[T] = []
        clock, waiting = asyncio.get_running_loop().time, iter(requests)
        while batch := [each for _, each in zip(range(self._at_once), waiting, strict=False)]:
            began = clock()
            # All must end first, or a piece could be stored after its file was removed.
            for outcome in await asyncio.gather(*batch, return_exceptions=True):
                if isinstance(outcome, BaseException):
                    raise outcome
                results.append(outcome)
            is_quick = clock() - began < _QUICK_S
            self._at_once = min(self._at_once * 2, _MAX_AT_ONCE) if is_quick else 1
        return results

"""This module keeps the broker's list of the files that are on it, and of those asked for."""

import asyncio
from contextlib import suppress
from typing import Annotated

import msgspec

from relayd_sync.broker.connection import BrokerConnection
from relayd_sync.broker.names import BrokerNames
from relayd_sync.broker.sealing import Unreadable
from relayd_sync.broker.stream_info import StoredMessage
from relayd_sync.broker.team_keys import TeamKeys
from relayd_sync.files.reference import CHUNK_BYTES, FileRef
from relayd_sync.replication.frames import Hops
from relayd_sync.storage.async_store import Notifier
from relayd_sync.storage.events import Hash, Key

RETENTION_S = 14 * 86400
MIN_PIECE_BYTES = 1024


class FileOffer(msgspec.Struct, frozen=True, tag="offer"):
    """A node has put this file on the broker, or has begun to."""

    # It is random, since a name made from the hash would let a removed node test a guess.
    id: bytes
    node: Key
    ref: FileRef
    after: Hash  # Whoever holds this event of that node's also holds one that names the file.
    piece_bytes: Annotated[int, msgspec.Meta(ge=MIN_PIECE_BYTES, le=CHUNK_BYTES)]
    chunks: Annotated[int, msgspec.Meta(ge=0)] = 0  # An upload goes on from here after a break.
    is_whole: bool = False


class FileWant(msgspec.Struct, frozen=True, tag="want"):
    """A node asks for a file that it found no offer of, in the list up to the message `seen`."""

    id: bytes
    node: Key
    ref: FileRef
    hops: Hops
    seen: int


FileRecord = FileOffer | FileWant
_decode = msgspec.msgpack.Decoder(FileRecord | None).decode


class FileIndex:
    """This is the list as one connection has read it. Each record has a subject of its own."""

    def __init__(self, connection: BrokerConnection, keys: TeamKeys, names: BrokerNames) -> None:
        self.changed = Notifier()
        self.caught_up = asyncio.Event()
        self.seen = 0
        self._connection, self._keys, self._names = connection, keys, names
        self._stream, self._subjects = names.stream("file index"), names.wildcard("file index")
        self._records: dict[str, tuple[int, FileRecord]] = {}
        self._by_file: dict[FileRef, dict[str, FileRecord]] = {}

    def records(self, ref: FileRef | None = None) -> list[FileRecord]:
        if ref:
            return list(self._by_file.get(ref, {}).values())
        return [record for _, record in self._records.values()]

    def offers(self, ref: FileRef | None = None) -> list[FileOffer]:
        """The best comes first, alike on every node."""
        found = (x for x in self.records(ref) if isinstance(x, FileOffer))
        return sorted(found, key=lambda offer: (not offer.is_whole, offer.id))

    def wants(self, ref: FileRef | None = None) -> list[FileWant]:
        return [x for x in self.records(ref) if isinstance(x, FileWant)]

    def place(self, record: FileRecord) -> int:
        return self._records.get(self._subject(record), (0, record))[0]

    async def follow(self) -> None:
        connection = self._connection
        await connection.ensure_stream(
            self._stream, [self._subjects], max_age_s=RETENTION_S, max_per_subject=1
        )
        async with connection.read(self._stream, self._subjects) as deliveries:
            async for delivery in deliveries:
                for message in delivery.messages:
                    await self._take(message)
                if not delivery.pending:
                    self.caught_up.set()
                self.changed.notify()

    async def read_to_end(self) -> None:
        await self.caught_up.wait()
        state = await self._connection.stream_state(self._stream)
        with suppress(TimeoutError):  # The last message may expire, or be withheld.
            async with asyncio.timeout(2):
                while state.messages and self.seen < state.last_seq:
                    await self.changed.wait(self.changed.count)

    async def put(self, record: FileRecord) -> None:
        subject = self._subject(record)
        self._keep(subject, await self._publish(subject, record), record)

    async def withdraw(self, record: FileRecord) -> None:
        """An empty record takes its place, since readers are not told of a deletion."""
        subject = self._subject(record)
        if seq := self._forget(subject):  # A full broker takes no other change.
            await self._connection.delete(self._stream, seq)
        await self._publish(subject, None)

    async def forget_if_gone(self, record: FileRecord) -> None:
        subject = self._subject(record)
        if await self._connection.last_message(self._stream, subject) is None:
            self._forget(subject)

    def _keep(self, subject: str, seq: int, record: FileRecord) -> None:
        self._forget(subject)
        self._records[subject] = seq, record
        self._by_file.setdefault(record.ref, {})[subject] = record

    def _forget(self, subject: str) -> int:
        """Return the record's sequence number, or 0 if there was none."""
        seq, record = self._records.pop(subject, (0, None))
        if record:
            del self._by_file[record.ref][subject]
            if not self._by_file[record.ref]:
                del self._by_file[record.ref]
        return seq

    def _subject(self, record: FileRecord) -> str:
        return self._names.subject("file index", record.id)

    async def _publish(self, subject: str, record: FileRecord | None) -> int:
        sealed = await self._keys.seal(subject, msgspec.msgpack.encode(record))
        return await self._connection.publish(subject, sealed)

    async def _take(self, message: StoredMessage) -> None:
        try:
            record = _decode(await self._keys.open(message.subject, message.data))
        except (Unreadable, ValueError, RecursionError):
            record = None
        self.seen = max(self.seen, message.seq)
        if record is None:
            self._forget(message.subject)
        elif message.subject == self._subject(record) and message.seq >= self.place(record):
            self._keep(message.subject, message.seq, record)

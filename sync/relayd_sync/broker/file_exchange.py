"""This module decides which files a node puts on the broker, asks for, takes and removes.

A file goes there when a node that needs it cannot be reached over SSH, or asks for it. It stays
until nobody needs it, so the two ends need never be awake together.
"""

import asyncio
import os
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import partial

import msgspec

from relayd_sync.broker.connection import BrokerConnection
from relayd_sync.broker.errors import BrokerFull, NoRoomForFile
from relayd_sync.broker.file_index import FileIndex, FileOffer, FileWant
from relayd_sync.broker.file_pieces import HASHES, FilePieces, piece_bytes
from relayd_sync.broker.names import BrokerNames
from relayd_sync.broker.session import BrokerSession
from relayd_sync.broker.team_keys import TeamKeys
from relayd_sync.files.catalog import NamedFile
from relayd_sync.files.partial import DamagedCopy, MissingCopy
from relayd_sync.files.reference import FileRef
from relayd_sync.files.report import FileDelay
from relayd_sync.files.transfer import FileTransfer, is_large
from relayd_sync.storage.async_store import Notifier
from relayd_sync.storage.events import author_of
from relayd_sync.storage.log import Log

_CHECK_S = 30.0  # A record may expire or be deleted with no word to its readers.
_REST_S = 0.05
_ANSWER_S = 3.0  # how long a sync waits for a member that is awake to begin an upload
_FIRST_RETRY_S = 1.0
_LAST_RETRY_S = 600.0
_CHUNKS_PER_RECORD = 32


class FileExchange:
    """This part of a session moves the team's files through the broker."""

    _connection: BrokerConnection
    _index: FileIndex
    _tasks: asyncio.TaskGroup

    def __init__(self, session: BrokerSession, keys: TeamKeys, transfer: FileTransfer) -> None:
        self._session, self._keys, self._transfer = session, keys, transfer
        self._team, self._core = session.team, session.engine.core
        self._names = BrokerNames(session.team)
        self._changed, self._planned = Notifier(), Notifier()
        self._is_running = False
        self._lanes: dict[tuple[str, bool], FileRef] = {}  # by direction, and whether it is large
        self._retries: dict[FileRef, tuple[float, float]] = {}  # when, and after what pause
        self._refused: set[FileRef] = set()  # The broker had no room for these.
        self._flushes = self._flushed = 0
        self._checked_at = self._made_room_at = 0.0

    async def run(self, connection: BrokerConnection) -> None:
        self._connection = connection
        self._index = index = FileIndex(connection, self._keys, self._names)
        index.changed.listeners.add(self._changed.notify)
        self._transfer.planned.listeners.add(self._changed.notify)
        self._is_running = True
        try:
            async with asyncio.TaskGroup() as self._tasks:
                self._tasks.create_task(index.follow())
                await index.caught_up.wait()
                await self._session.wait_for_log(connection)
                while True:
                    seen = self._changed.count
                    await self._plan()
                    await asyncio.sleep(_REST_S)
                    await self._changed.wait(seen, self._next_pause())
        finally:
            self._is_running = False
            self._lanes.clear()
            self._transfer.planned.listeners.discard(self._changed.notify)
            self._transfer.set_broker_delays(self._team, {})
            self._planned.notify()

    async def move_files(self) -> None:
        """Wait until no more can go to the broker or come from it now."""
        self._retries.clear()
        give_up = time.monotonic() + _ANSWER_S
        while self._is_running:
            self._flushes += 1
            asked = self._flushes
            self._changed.notify()
            while self._is_running and self._flushed < asked:
                await self._planned.wait(self._planned.count)
            if not (self._lanes or self._is_promised(time.monotonic() < give_up)):
                return
            await self._planned.wait(self._planned.count, 0.5)

    def _is_promised(self, counts_wants: bool) -> bool:
        """Whether a member that is awake is uploading a file for this node, or is about to."""
        awake = self._core.routes.get(self._team, {}).keys()
        for file in self._to_take():
            offers = self._index.offers(file.ref)
            if any(not offer.is_whole and offer.node in awake for offer in offers):
                return True
            if counts_wants and not offers and file.sources & awake:
                return True
        return False

    def _next_pause(self) -> float:
        now = time.monotonic()
        return min([_CHECK_S, *(at - now for at, _ in self._retries.values() if at > now)])

    async def _plan(self) -> None:
        flushes, index = self._flushes, self._index
        if flushes > self._flushed:
            await index.read_to_end()
        held, unneeded = await self._survey()
        if time.monotonic() > self._checked_at + _CHECK_S:
            self._checked_at = time.monotonic()
            for record in index.records():
                if record.ref in held or record.node == self._core.me:
                    await index.forget_if_gone(record)
        with suppress(BrokerFull):  # The log's part reports it, and this is tried again.
            for offer in unneeded:
                await self._remove(offer)
            await self._make_way_for_mail()
            await self._update_wants()
            await self._upload_needed(held)
        delays = {}
        for file in self._to_take():
            offers = index.offers(file.ref)
            if offers and not offers[0].is_whole:
                delays[file.ref] = FileDelay("{node} is putting it on the broker", offers[0].node)
            elif offers and self._transfer.downloads.may_take(file):
                self._start("down", file.ref, partial(self._download, file, offers[0]))
        self._transfer.set_broker_delays(self._team, delays)
        live = held.keys() | {file.ref for file in self._to_take()}
        self._retries = {ref: retry for ref, retry in self._retries.items() if ref in live}
        self._refused &= held.keys()
        if not self._refused:
            self._session.clear_trouble("files")
        self._flushed = flushes
        self._planned.notify()

    async def _survey(self) -> tuple[dict[FileRef, bytes], list[FileOffer]]:
        """The files here that must be on the broker, and the offers to remove.

        With each file comes the latest event of this node, which an offer of it states.
        """
        me, team, transfer = self._core.me, self._team, self._transfer
        offers = self._index.offers()
        asked = {want.ref for want in self._others_wants()}
        if not (offers or asked or any(file.team == team for file in transfer.held)):
            return {}, []

        def read(log: Log) -> tuple[list[NamedFile], set[FileRef], set[bytes], bytes | None]:
            with log.db.snapshot():
                refs = asked | {offer.ref for offer in offers}
                branches = [x for x in log.branches(team).values() if author_of(x.stream) == me]
                return (
                    [file for file in transfer.catalog.wanted(log) if file.team == team],
                    {ref for ref in refs if transfer.catalog.find(log, team, ref)},
                    set(log.places(team, [offer.after for offer in offers])),
                    max(branches, key=lambda x: x.tip_pos).tip_id if branches else None,
                )

        wanted, named, known, latest = await self._session.store.read(read)
        needed = asked | {file.ref for file in wanted}
        unneeded = [
            offer
            for offer in offers
            if offer.after in known
            and (
                offer.ref not in named
                or (
                    offer.ref not in needed
                    and (offer.node == me or transfer.store.has(offer.ref.sha256))
                )
            )
        ]
        outgoing = (asked & named) | {
            file.ref
            for file in wanted
            if not all(transfer.is_linked(team, node) for node in file.needed_by - {me})
        }
        for want in self._others_wants():
            if want.hops and want.ref in named and not transfer.store.has(want.ref.sha256):
                transfer.fetch_for(want.node, (team, want.ref), want.hops)
        held = {ref: latest or team for ref in outgoing if transfer.store.has(ref.sha256)}
        return held, unneeded

    def _others_wants(self, ref: FileRef | None = None) -> list[FileWant]:
        core = self._core
        others = (want for want in self._index.wants(ref) if want.node != core.me)
        return [want for want in others if core.shares(want.node, self._team)]

    def _to_take(self) -> list[NamedFile]:
        return sorted(self._transfer.to_take_from_broker(self._team), key=lambda x: x.ref.size)

    async def _update_wants(self) -> None:
        index, me, transfer = self._index, self._core.me, self._transfer
        coming = {file.ref: file for file in self._to_take()}
        own = {want.ref: want for want in index.wants() if want.node == me}
        for ref, want in own.items():
            if ref not in coming:
                await index.withdraw(want)
        for ref, file in coming.items():
            beyond_links = not all(transfer.is_linked(self._team, node) for node in file.sources)
            if ref not in own and beyond_links and ref.sha256 in transfer.delays:
                seen = 0 if index.offers(ref) else index.seen
                await index.put(FileWant(os.urandom(16), me, ref, transfer.hops_left(file), seen))

    async def _upload_needed(self, held: dict[FileRef, bytes]) -> None:
        index, me, fitting = self._index, self._core.me, piece_bytes(self._connection)
        for ref in sorted(held, key=lambda ref: ref.size):
            if ref in self._lanes.values():
                continue
            # A node that asked after an offer was made cannot open that offer. A want that is
            # replayed after a wipe claims to have seen more than there is.
            seen = max((min(x.seen, index.place(x)) for x in self._others_wants(ref)), default=0)
            for offer in index.offers(ref):
                if offer.is_whole:
                    is_useless = index.place(offer) <= seen
                else:  # The server's limit on a payload may have been lowered since.
                    is_useless = offer.node == me and offer.piece_bytes > fitting
                if is_useless:
                    await self._remove(offer)
            own = next((offer for offer in index.offers(ref) if offer.node == me), None)
            offer = own or FileOffer(os.urandom(16), me, ref, held[ref], fitting)
            if not offer.is_whole and not self._has_rival(offer, started=own is not None):
                self._start("up", ref, partial(self._upload, offer))

    def _has_rival(self, offer: FileOffer, *, started: bool) -> bool:
        awake = self._core.routes.get(self._team, {})
        return any(
            other.is_whole or (other.node in awake and (not started or other.id < offer.id))
            for other in self._index.offers(offer.ref)
            if other.id != offer.id
        )

    async def _make_way_for_mail(self) -> None:
        """A file can be sent again later, and mail should not wait for it."""
        own = [offer for offer in self._index.offers() if offer.node == self._core.me]
        has_retried = time.monotonic() > self._made_room_at + _CHECK_S / 2
        if own and has_retried and not self._lanes and self._session.has_trouble("log full"):
            await self._refuse(max(own, key=lambda offer: offer.ref.size))

    def _start(self, direction: str, ref: FileRef, work: Callable[[], Awaitable[None]]) -> None:
        lane = direction, is_large(ref)

        async def run() -> None:
            await work()
            del self._lanes[lane]
            self._changed.notify()

        if lane not in self._lanes and self._retries.get(ref, (0, 0))[0] <= time.monotonic():
            self._lanes[lane] = ref
            self._tasks.create_task(run())

    async def _upload(self, offer: FileOffer) -> None:
        store, ref, pieces = self._transfer.store, offer.ref, self._pieces(offer)
        try:
            if (hashes := await asyncio.to_thread(store.chunk_hashes, ref)) is None:
                raise DamagedCopy
            await pieces.make_stream()
            await self._index.put(offer)
            await pieces.put(HASHES, hashes)
            for number in range(offer.chunks, ref.chunk_count):
                if not self._index.place(offer) or self._has_rival(offer, started=True):
                    return await self._remove(offer)
                if number > offer.chunks and number % _CHUNKS_PER_RECORD == 0:
                    await self._index.put(msgspec.structs.replace(offer, chunks=number))
                chunk = await asyncio.to_thread(store.checked_chunk, ref, hashes, number)
                if chunk is None:
                    raise DamagedCopy
                await pieces.put(number, chunk)
            await self._index.put(msgspec.structs.replace(offer, is_whole=True))
            self._refused.discard(ref)
        except BrokerFull:
            await self._refuse(offer)
        except (DamagedCopy, OSError):
            self._retry_later(ref)
            await self._remove(offer)
            await self._transfer.check_own_copy(ref)

    async def _download(self, file: NamedFile, offer: FileOffer) -> None:
        try:
            await self._transfer.downloads.take(file, self._pieces(offer))
        except (DamagedCopy, MissingCopy) as fault:
            if isinstance(fault, DamagedCopy):
                self._session.report_lie("holds an altered copy of a file")
            self._retry_later(file.ref)
            await self._remove(offer)  # so that a holder uploads it again

    async def _refuse(self, offer: FileOffer) -> None:
        self._retry_later(offer.ref, _CHECK_S)
        self._refused.add(offer.ref)
        error = NoRoomForFile(f"The broker has no room for a file of {offer.ref.size:,} bytes.")
        self._session.report_trouble("files", error)
        await self._remove(offer)
        self._made_room_at = time.monotonic()
        for ref in self._refused:
            if ref.size < offer.ref.size:  # It may have failed only for this one's sake.
                self._retries.pop(ref, None)

    async def _remove(self, offer: FileOffer) -> None:
        with suppress(BrokerFull):  # The record is gone, though other nodes are not told.
            await self._pieces(offer).remove()
            await self._index.withdraw(offer)

    def _retry_later(self, ref: FileRef, first_s: float = _FIRST_RETRY_S) -> None:
        pause = min(max(first_s, 2 * self._retries.get(ref, (0, 0))[1]), _LAST_RETRY_S)
        self._retries[ref] = time.monotonic() + pause, pause

    def _pieces(self, offer: FileOffer) -> FilePieces:
        return FilePieces(self._connection, self._keys, self._names, offer)

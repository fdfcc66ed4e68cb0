"""This module runs a node's downloads, one for each file, within the room that it has."""

import asyncio
import time
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from relayd_auth.errors import DiskFull, RelaydError
from relayd_sync.files.catalog import FileCatalog, FileKey, NamedFile
from relayd_sync.files.download import FileSource, download
from relayd_sync.files.partial import DamagedCopy, FalseReference, MissingCopy
from relayd_sync.files.reference import FileRef
from relayd_sync.files.report import FileDelay
from relayd_sync.files.store import FileStore
from relayd_sync.storage.async_store import AsyncStore
from relayd_sync.storage.events import ProtocolViolation
from relayd_sync.storage.log import Log

_ROOM_RETRY_S = 5.0


class Downloads:
    """These are the files that are coming in now, and those that this node cannot take yet."""

    def __init__(
        self,
        logs: AsyncStore[Log],
        catalog: FileCatalog[Any],
        store: FileStore,
        on_change: Callable[[], None],
        on_arrival: Callable[[NamedFile], Awaitable[None]],
    ) -> None:
        self.active: dict[bytes, tuple[NamedFile, asyncio.Task[None]]] = {}  # by SHA-256
        self.held_back: dict[FileKey, tuple[FileDelay, float]] = {}  # why, and until when
        self._logs, self._catalog, self._store = logs, catalog, store
        self._on_change, self._on_arrival = on_change, on_arrival
        self._reserved: dict[bytes, NamedFile] = {}
        self._reserving = asyncio.Lock()

    def is_taking(self, ref: FileRef) -> bool:
        return ref.sha256 in self._reserved

    def may_take(self, file: NamedFile) -> bool:
        held_back = self.held_back.get(file.key)
        is_due = held_back is None or held_back[1] <= time.monotonic()
        return is_due and file.ref.sha256 not in self.active

    async def take(self, file: NamedFile, source: FileSource) -> None:
        """The source's failures are raised, and this node's own hold the file back."""
        if file.ref.sha256 in self.active:
            return
        task = asyncio.create_task(self._download(file, source))
        self.active[file.ref.sha256] = (file, task)
        try:
            await asyncio.wait([task])
        finally:
            task.cancel()
            del self.active[file.ref.sha256]
            self._reserved.pop(file.ref.sha256, None)
            self._on_change()
        # It may have been erased while its bytes were coming.
        await self._logs.read(partial(self._remove_if_unnamed, file))
        if not task.cancelled():
            task.result()

    def _remove_if_unnamed(self, file: NamedFile, log: Log) -> None:
        if not any(self._catalog.find(log, team, file.ref) for team in log.readers()):
            self._store.discard(file.ref)

    async def _download(self, file: NamedFile, source: FileSource) -> None:
        try:
            if not self._store.has(file.ref.sha256):
                await download(source, self._store, file.ref, partial(self._reserve_room, file))
        except FalseReference:
            why = "its sender gave hashes that contradict each other; it must be sent again"
            self.held_back[file.key] = (FileDelay(why, None, True), time.monotonic() + 86400)
        except DiskFull as error:
            self._hold_back(file, error.cause)
        except (DamagedCopy, MissingCopy, RelaydError, ProtocolViolation, TimeoutError):
            raise
        except OSError as error:
            self._hold_back(file, f"it cannot be written ({error.strerror})")
        except Exception:
            self._hold_back(file, "relayd hit an internal error; see daemon.log")
            raise
        else:
            await self._on_arrival(file)

    def _hold_back(self, file: NamedFile, why: str) -> None:
        self.held_back[file.key] = (FileDelay(why, None, True), time.monotonic() + _ROOM_RETRY_S)

    async def _reserve_room(self, file: NamedFile) -> None:
        """What other downloads have yet to write counts as taken."""
        async with self._reserving:
            coming = (self._reserved | {file.ref.sha256: file}).values()
            size = sum(max(0, x.ref.size - self._store.held_bytes(x.ref)) for x in coming)
            if why := await self._logs.read(lambda log: self._catalog.make_room(log, size)):
                raise DiskFull(why)
            self._reserved[file.ref.sha256] = file
        self.held_back.pop(file.key, None)
        self._on_change()

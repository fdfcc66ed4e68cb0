"""This module serves files to neighbours that are members of a team which names them."""

import asyncio
import os
from collections.abc import AsyncIterator

import msgspec
from starlette.responses import Response, StreamingResponse

from relayd_auth.errors import NotFound
from relayd_sync.files import protocol
from relayd_sync.files.reference import FileRef
from relayd_sync.files.report import FileDelay
from relayd_sync.files.transfer import FileTransfer
from relayd_sync.links.engine import Engine
from relayd_sync.links.link import Link
from relayd_sync.links.peer_api import decode_request
from relayd_sync.storage.log import Log
from relayd_sync.util.allocator import keep_large_buffers

_PIECE_BYTES = 512 * 1024


class FileServer:
    """The server gives one answer for a file that is absent and for one that is forbidden."""

    def __init__(self, engine: Engine, transfer: FileTransfer) -> None:
        self._engine, self._transfer, self._store = engine, transfer, transfer.store
        self._checking = asyncio.Lock()

    def add_routes(self) -> None:
        self._engine.api.add_route(protocol.ASK, self._ask)
        self._engine.api.add_route(protocol.HASHES, self._hashes)
        self._engine.api.add_route(protocol.READ, self._read)
        self._engine.api.add_route(protocol.FLUSH, self._flush)

    def _may_have(self, log: Log, link: Link, team: bytes, ref: FileRef) -> bool:
        shared = team in log.shared_with(link.peer)
        return shared and self._transfer.catalog.find(log, team, ref) is not None

    async def _ask(self, link: Link, body: bytes) -> Response:
        questions = decode_request(body, protocol.FileQuestions).files
        allowed = await self._engine.store.read(
            lambda log: [self._may_have(log, link, each.team, each.ref) for each in questions]
        )
        answers = [
            await self._answer(link, question) if may else protocol.FileAnswer()
            for question, may in zip(questions, allowed, strict=True)
        ]
        return Response(msgspec.msgpack.encode(answers))

    async def _answer(self, link: Link, question: protocol.FileQuestion) -> protocol.FileAnswer:
        ref, me = question.ref, self._engine.core.me
        if question.damaged:
            await self._transfer.check_own_copy(ref)
        if self._store.has(ref.sha256):
            return protocol.FileAnswer(held=True)
        if question.hops:
            self._transfer.fetch_for(link.peer, (question.team, ref), question.hops)
        if self._transfer.downloads.is_taking(ref):
            return protocol.FileAnswer(delay=FileDelay("{node} is getting it first", me))
        delay = self._transfer.delays.get(ref.sha256)
        if delay and delay.node is None and delay.needs_person:
            delay = FileDelay(f"on {{node}}, which passes it on: {delay.text}", me, True)
        return protocol.FileAnswer(delay=delay)

    async def _permitted(self, link: Link, body: bytes) -> protocol.FileRange:
        asked = decode_request(body, protocol.FileRange)
        if not await self._engine.store.read(
            lambda log: self._may_have(log, link, asked.team, asked.ref)
        ):
            raise _absent()
        return asked

    async def _hashes(self, link: Link, body: bytes) -> Response:
        ref = (await self._permitted(link, body)).ref
        async with self._checking:
            hashes = await asyncio.to_thread(self._store.chunk_hashes, ref)
        if hashes is None:
            await self._transfer.check_own_copy(ref)
            raise _absent()
        return Response(hashes)

    async def _read(self, link: Link, body: bytes) -> Response:
        asked = await self._permitted(link, body)
        path, end = self._store.path(asked.ref.sha256), asked.offset + asked.length
        if not self._store.has(asked.ref.sha256) or end > asked.ref.size:
            raise _absent()

        keep_large_buffers()

        async def pieces() -> AsyncIterator[bytes]:
            for offset in range(asked.offset, end, _PIECE_BYTES):
                yield await asyncio.to_thread(_read, path, offset, min(_PIECE_BYTES, end - offset))

        return StreamingResponse(pieces(), headers={"content-length": str(asked.length)})

    async def _flush(self, link: Link, body: bytes) -> Response:
        if not self._engine.state.shares_any_team(link.peer):
            raise _absent()
        await self._transfer.flush(link)
        return Response(status_code=204)


def _read(path: str, offset: int, length: int) -> bytes:
    """What cannot be read is sent as zeros, which the other side refuses and reports."""
    try:
        with open(path, "rb", buffering=0) as file:
            return os.pread(file.fileno(), length, offset).ljust(length, b"\0")
    except OSError:
        return bytes(length)


def _absent() -> NotFound:
    return NotFound("That node does not hold the file for this one.")

"""This module waits until every file that can cross this node's links has done so."""

import asyncio
from contextlib import suppress

from relayd_auth.errors import RelaydError
from relayd_sync.files import protocol
from relayd_sync.files.transfer import FileTransfer
from relayd_sync.links.engine import Engine
from relayd_sync.links.link import Link
from relayd_sync.links.sync_barrier import wait_until_level
from relayd_sync.storage.events import ProtocolViolation


async def wait_for_files(engine: Engine, transfer: FileTransfer) -> None:
    before = await engine.store.read(transfer.catalog.wanted)
    await transfer.flush()
    links = [x for x in engine.links.values() if x.is_up and x.capability >= protocol.CAPABILITY]
    await asyncio.gather(*map(_flush, links))
    await transfer.flush()  # Neighbours have now got what this node asked them for.
    if before:
        await wait_until_level(engine)  # for the receipts


async def _flush(link: Link) -> None:
    with suppress(RelaydError, ProtocolViolation):
        await link.file_client.ask(protocol.FLUSH, protocol.FlushRequest())

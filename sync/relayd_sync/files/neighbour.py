"""This module holds what a node knows of the files at the other end of one link."""

import asyncio
import time

import msgspec

from relayd_auth.errors import RelaydError
from relayd_sync.files import protocol
from relayd_sync.files.catalog import FileKey
from relayd_sync.files.download import RangeSizer
from relayd_sync.files.report import FileDelay
from relayd_sync.links.link import Link
from relayd_sync.links.peer_client import FRAME_GRACE_S
from relayd_sync.storage.events import ProtocolViolation

_FIRST_RETRY_S = 1.0
_LAST_RETRY_S = 60.0
_MAX_DELAY_CHARACTERS = 500


class Inquiry(msgspec.Struct):
    """This is the state of asking one neighbour for one file."""

    answered: bool = False
    held: bool = False
    delay: FileDelay | None = None
    hops: int = 0  # as last asked
    damaged: bool = False  # the neighbour is yet to be told so
    due: float = 0.0
    not_before: float = 0.0  # no download starts earlier, whatever the neighbour says
    retry_s: float = _FIRST_RETRY_S
    failures: int = 0

    def failed(self, delay: FileDelay) -> None:
        self.held, self.delay, self.due = False, delay, 0.0
        self.not_before = time.monotonic() + min(_FIRST_RETRY_S * 4**self.failures, _LAST_RETRY_S)
        self.failures = min(self.failures + 1, 4)


class FileNeighbour:
    """This asks one neighbour which of the missing files it holds, and keeps its answers."""

    def __init__(self, link: Link) -> None:
        self.link = link
        self.inquiries: dict[FileKey, Inquiry] = {}
        self.sizer = RangeSizer()
        self.is_asking = False
        self.busy_lanes: set[bool] = set()  # by whether the lane is for large files

    def ask_again(self) -> None:
        for inquiry in self.inquiries.values():
            inquiry.due = 0.0

    def due(self) -> dict[FileKey, Inquiry]:
        now = time.monotonic()
        return {key: x for key, x in self.inquiries.items() if not x.held and x.due <= now}

    async def ask(self) -> None:
        asked = list(self.due().items())[: protocol.MAX_ASKED]
        questions = [protocol.FileQuestion(*key, x.hops, x.damaged) for key, x in asked]
        for _, inquiry in asked:  # first, so that news during the request is not lost
            inquiry.due = time.monotonic() + inquiry.retry_s
            inquiry.retry_s = min(inquiry.retry_s * 2, _LAST_RETRY_S)
            inquiry.damaged = False
        try:
            async with asyncio.timeout(2 * FRAME_GRACE_S):
                reply = await self.link.file_client.ask(
                    protocol.ASK, protocol.FileQuestions(questions)
                )
            answers = msgspec.msgpack.decode(reply, type=list[protocol.FileAnswer])
        except (RelaydError, ProtocolViolation, TimeoutError, ValueError, RecursionError):
            answers = []  # Trouble with files never ends a link that carries mail.
        answers += [protocol.FileAnswer()] * (len(asked) - len(answers))
        for (_, inquiry), answer in zip(asked, answers, strict=False):
            inquiry.answered, inquiry.held = True, answer.held
            if answer.delay or not inquiry.failures:
                inquiry.delay = answer.delay and _printable(answer.delay)


def _printable(delay: FileDelay) -> FileDelay:
    text = "".join(filter(str.isprintable, delay.text[:_MAX_DELAY_CHARACTERS]))
    return msgspec.structs.replace(delay, text=text)

"""This module defines what a reader yields. Names are as the other tool spells them."""

from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Literal

import msgspec

from relayd_auth.errors import BadInput
from relayd_sync.storage.events import LAST_WALL_MS

_EPOCH = datetime.fromtimestamp(0, UTC)


class SourceMember(msgspec.Struct):
    """A member is registered with a name, a project or both.

    With neither it only names the team.
    """

    team: str
    name: str | None = None
    project: str | None = None


class SourceMessage(msgspec.Struct):
    team: str
    place: str  # where a person finds it in the source, and how a reply refers to it
    source_id: str  # the same in every copy of the source
    sender: str
    to: tuple[str, ...]
    sent_ms: int
    body: bytes
    read: tuple[str, ...] = ()
    acked: tuple[str, ...] = ()
    answers: str | None = None  # the place of an earlier letter
    summary: str | None = None


class ImportNote(msgspec.Struct, frozen=True):
    kind: Literal["skipped", "team", "name", "seat", "project", "body", "reply", "source"]
    text: str


SourceRecord = SourceMember | SourceMessage | ImportNote


def skipped(place: object, why: object) -> ImportNote:
    return ImportNote("skipped", f"{place} was left out: {str(why).rstrip('.')}.")


def parse_time(text: str) -> int:
    """Milliseconds, or ValueError. A time with no zone is in UTC."""
    moment = datetime.fromisoformat(text)
    ms = (moment.replace(tzinfo=moment.tzinfo or UTC) - _EPOCH) // timedelta(milliseconds=1)
    if not 0 <= ms <= LAST_WALL_MS:
        raise ValueError(f"its time, {text}, is out of range")
    return ms


def wrong_folder(path: Path, tool: str, expected: str, usual: str) -> BadInput:
    return BadInput(
        f"{path} is not {tool}'s folder: {expected} was expected there.", f"Name {usual}."
    )

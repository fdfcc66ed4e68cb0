"""This module saves how far a node has got with a team's log stream.

The file is a cache. Without it, the node reads the stream again from its start.
"""

import os

import msgspec

from relayd_sync.broker.coverage import Coverage
from relayd_sync.storage.clock import Tip
from relayd_sync.storage.log import Log
from relayd_sync.util.cache_files import read_cache


class Postponed(msgspec.Struct, array_like=True, frozen=True):
    """A message is read again when its parent event, its key or its sender's allowance arrives."""

    parent: bytes | None = None
    limited: bytes | None = None  # the node that is past its rate limit

    @property
    def lacks_key(self) -> bool:
        return self.parent is None and self.limited is None


class LogProgress(msgspec.Struct):
    """Fields that end in `seq` count the stream's messages, and those in `pos` this node's log."""

    urls: tuple[str, ...] = ()
    created: str = ""
    # The rest describes a log that has this event at this position, and no restored one.
    anchor: tuple[int, bytes] = (0, b"")
    read_seq: int = 0
    read_ending: bytes = b""  # the last bytes of that message
    read_all_at: float = 0.0  # Every message that is unread was sent after this time.
    published: tuple[int, float] | None = None  # this node's last message, and when it was sent
    scanned_pos: int = 0
    coverage: Coverage = msgspec.field(default_factory=Coverage)
    gateways: dict[bytes, bytes] = {}  # for each author, the node that publishes its new events
    latest: dict[bytes, tuple[int, int, int]] = {}  # each sender's `read_to`, `count` and seq
    postponed: dict[int, Postponed] = {}
    wanted: dict[bytes, tuple[Tip, int]] = {}  # by stream: a tip, and the message that told of it
    gaps: dict[int, int] = {}  # the first and last of each run that is missing and unexplained
    lost_seq: int = 0  # the last message that could not be read
    asked_seq: int = 0  # what had been read at this node's last repair request
    asked_at: float = 0.0
    requests: int = 0  # how many it has sent since it last lacked nothing
    request_seq: int = 0  # the last repair request of any node
    owes_checkpoint: bool = False
    swept: set[bytes] = set()  # erased events that have no copy left on the broker


def progress_path(log: Log, team: bytes) -> str:
    folder = os.path.dirname(log.db.connection.filename)
    return os.path.join(folder, f"broker-{team.hex()[:16]}.cursor")


def last_event(log: Log) -> tuple[int, bytes]:
    row = log.db.row("SELECT pos, id FROM events ORDER BY pos DESC LIMIT 1")
    return (row[0], row[1]) if row else (0, b"")


def fresh_progress(log: Log) -> LogProgress:
    anchor = last_event(log)
    return LogProgress(anchor=anchor, scanned_pos=anchor[0])


def saved_progress(log: Log, team: bytes) -> LogProgress:
    saved = read_cache(progress_path(log, team), LogProgress)
    pos, event_id = saved.anchor
    fits = log.db.value("SELECT id FROM events WHERE pos = ?", pos) == event_id
    return saved if fits else fresh_progress(log)

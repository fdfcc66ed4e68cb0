"""This module saves which peers this node dials, and how."""

import shlex

import msgspec

from relayd_sync.storage.log import Log

TABLES = """
CREATE TABLE dials (peer BLOB PRIMARY KEY, dial BLOB NOT NULL) WITHOUT ROWID;
"""


class Dial(msgspec.Struct, frozen=True):
    """A dial is a saved way to reach one peer."""

    peer: bytes
    at: str | None = None  # HOST:PORT of the peer's own listener
    via: tuple[str, ...] = ()  # a command whose stdin and stdout reach `relayd tunnel`
    destination: str | None = None  # the SSH destination inside `via`, where `peer add` built it
    ssh: tuple[str, ...] = ()  # and the user's own ssh command
    relayd: str | None = None  # and the far shell's command line for relayd

    @property
    def carrier(self) -> str:
        if self.destination:
            return f"ssh {self.destination}"
        return f"tcp {self.at}" if self.at else shlex.join(self.via)


def saved_dials(log: Log) -> list[Dial]:
    """The dials in use. The rest are kept, since a removal is void if its author had no right."""
    dials = all_dials(log)
    rosters = _current_rosters(log) if dials else []
    return [dial for dial in dials if any(dial.peer in keys for keys in rosters)]


def teammates(log: Log) -> set[bytes]:
    return set().union(*_current_rosters(log))


def _current_rosters(log: Log) -> list[frozenset[bytes]]:
    left = log.removed_from()
    return [keys for team, keys in log.readers().items() if team not in left]


def all_dials(log: Log) -> list[Dial]:
    packed = log.db.column("SELECT dial FROM dials")
    return [msgspec.msgpack.decode(dial, type=Dial) for dial in packed]


def save_dial(log: Log, dial: Dial) -> None:
    with log.transaction():
        log.db.run("REPLACE INTO dials VALUES (?, ?)", dial.peer, msgspec.msgpack.encode(dial))


def forget_dial(log: Log, peer: bytes) -> None:
    with log.transaction():
        log.db.run("DELETE FROM dials WHERE peer = ?", peer)

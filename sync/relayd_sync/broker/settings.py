"""This module saves which broker this node uses for each team, and how it logs in there."""

import msgspec

from relayd_sync.storage.log import Log

MAX_CREDENTIAL_BYTES = 512 * 1024  # A system's whole bundle of authorities fits.
TABLES = """
CREATE TABLE brokers (team BLOB PRIMARY KEY, setting BLOB NOT NULL) WITHOUT ROWID;
"""


class BrokerLogin(msgspec.Struct, frozen=True, omit_defaults=True, forbid_unknown_fields=True):
    """A login holds the text of each credential and certificate, so it depends on no file."""

    user: str | None = None
    password: str | None = None
    token: str | None = None
    creds: str | None = None
    nkey: str | None = None
    ca: str | None = None
    cert: str | None = None
    key: str | None = None

    def __repr__(self) -> str:
        return "BrokerLogin(...)"


class PendingJoin(msgspec.Struct, frozen=True):
    """This is a request to join that the inviter has not granted yet."""

    inviter: bytes
    secret: bytes
    name: str
    nonce: bytes
    refusal: tuple[str, str] | None = None  # its cause and next step

    def __repr__(self) -> str:
        return "PendingJoin(...)"


class BrokerSetting(msgspec.Struct, frozen=True):
    """A setting names the servers of one broker. Its URLs hold no credentials."""

    urls: tuple[str, ...]
    login: BrokerLogin = BrokerLogin()
    join: PendingJoin | None = None


def saved_brokers(log: Log) -> dict[bytes, BrokerSetting]:
    """By team, which this node may still be waiting to join."""
    return {
        team: msgspec.msgpack.decode(packed, type=BrokerSetting)
        for team, packed in log.db.rows("SELECT team, setting FROM brokers")
    }


def save_broker(log: Log, team: bytes, setting: BrokerSetting) -> None:
    with log.transaction():
        log.db.run("REPLACE INTO brokers VALUES (?, ?)", team, msgspec.msgpack.encode(setting))


def forget_broker(log: Log, team: bytes) -> None:
    with log.transaction():
        log.db.run("DELETE FROM brokers WHERE team = ?", team)

"""A node is a key and a store, whose log the registered features give meaning to."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, Self, TypeVar

import msgspec

from relayd.common.home import Home
from relayd.common.locks import locked
from relayd.common.names import make_name, parse_name
from relayd.features import REDEEM_INVITATION, RESUME_MEMBERSHIP
from relayd.store import projections
from relayd.store.payloads import Payload, all_features, load_registered, roster_rules
from relayd_auth.errors import RelaydError
from relayd_auth.keys import SigningKey
from relayd_sync.storage import commit_notify
from relayd_sync.storage.database import HOW_TO_RESTORE, Database
from relayd_sync.storage.events import Event, Stub
from relayd_sync.storage.log import Log, LogEntry
from relayd_sync.storage.roster_state import RosterState

T = TypeVar("T")

STORE_VERSION = 2


class Node(Log):
    def __init__(self, db: Database, key: SigningKey, home: Home) -> None:
        super().__init__(db, key)
        self.home = home
        self.me = key.public

    @classmethod
    def open(cls, home: Home, name: str | None = None) -> Self:
        """Open the node, creating it as `name` on first use."""
        if not os.path.exists(home.key):
            cls._create(home, name)
        if not os.path.exists(home.store):
            raise _missing_store_error(home)
        node = cls(Database(home.store), SigningKey.load(home.key), home)
        node.on_commit = lambda: commit_notify.notify(home.bells)
        if node._store_version() != STORE_VERSION:
            node._upgrade()
        return node

    @classmethod
    def _create(cls, home: Home, name: str | None) -> None:
        host = make_name(os.uname().nodename.partition(".")[0], "node")
        name = host if name is None else parse_name(name, "node")
        home.create()
        with locked(home / "init.lock"):
            if os.path.exists(home.key):
                return
            node = cls(Database(home.store), SigningKey.generate(), home)
            if node._store_version() == 0:
                node.db.run("PRAGMA journal_mode=WAL")
                node.initialise(name)
            elif node.last_pos():
                raise RelaydError(
                    f"The store in {home.path} has lost its key, node.key.",
                    "Put it back with `relayd restore`, or move the folder away to start again.",
                )
            node.close()
            node.key.save(home.key)  # last, since it marks the home as complete

    def initialise(self, name: str) -> None:
        from relayd.store import schema

        with self.db.transaction():
            schema.create(self)
            self.db.run(f"PRAGMA user_version={STORE_VERSION}")
            self.set_setting("name", name)

    def _store_version(self) -> int:
        return int(self.db.value("PRAGMA user_version"))

    def _upgrade(self) -> None:
        from relayd.store import schema

        with self.db.transaction():
            found = self._store_version()
            if found == 0:
                raise _missing_store_error(self.home)
            if found < STORE_VERSION:
                self.db.run(f"PRAGMA user_version={STORE_VERSION}")
                schema.upgrade(self, found, STORE_VERSION)
            self._refuse_newer_store()

    def _refuse_newer_store(self) -> None:
        if (found := self._store_version()) > STORE_VERSION:
            raise RelaydError(
                f"The store is version {found}, from a newer relayd; this one reads up to "
                f"version {STORE_VERSION}.",
                "Upgrade relayd, then run `relayd up`.",
            )

    @contextmanager
    def transaction(self) -> Iterator[None]:
        outermost = not self.db.in_transaction
        with super().transaction():
            if outermost:  # a newer release may have upgraded the store since it was opened
                self._refuse_newer_store()
            yield

    def close(self) -> None:
        self.db.close()

    @property
    def name(self) -> str:
        return self.setting("name", str, "")

    def setting(self, name: str, kind: type[T], default: T) -> T:
        packed = self.db.value("SELECT value FROM settings WHERE name = ?", name)
        return default if packed is None else msgspec.json.decode(packed, type=kind)

    def set_setting(self, name: str, value: Any) -> None:
        with self.transaction():
            self.db.run("REPLACE INTO settings VALUES (?, ?)", name, msgspec.json.encode(value))

    def record(self, team: bytes | None, payload: Payload) -> LogEntry:
        """Sign an event, store it and apply it. One that peers would set aside is refused."""
        with self.transaction():
            entry = self.append(
                team, payload.kind, msgspec.msgpack.encode(payload), payload.cites()
            )
            if reason := self.db.value("SELECT reason FROM set_aside WHERE pos = ?", entry.pos):
                raise RelaydError(reason, "Nothing was stored. Please report this as a bug.")
            return entry

    def apply(self, entry: LogEntry) -> None:
        projections.apply(self, entry)

    def accepts_stub(self, team: bytes, stub: Stub) -> bool:
        return projections.accepts_stub(self, team, stub)

    def weight(self, event: Event) -> float:
        return projections.rate_limit_weight(event)

    def after_ingest(self, team: bytes) -> None:
        if roster_rules().is_member(self, team, self.me):
            for each in all_features():
                if each.after_ingest:
                    each.after_ingest(self, team)

    def may_write(self, team: bytes, author: bytes) -> bool:
        return roster_rules().may_write(self, team, author)

    def readers(self) -> dict[bytes, frozenset[bytes]]:
        return roster_rules().readers(self)

    def removed_from(self) -> set[bytes]:
        return roster_rules().removed_from(self)

    def roster_state(self, team: bytes, last: RosterState | None = None) -> RosterState:
        return roster_rules().state(self, team, last)

    def admit_invited(
        self, team: bytes, key: bytes, name: str, secret: bytes, *, may_be_replay: bool = False
    ) -> None:
        load_registered(REDEEM_INVITATION)(
            self, team, key, name, secret, may_be_replay=may_be_replay
        )

    def resume_membership(self, team: bytes) -> None:
        load_registered(RESUME_MEMBERSHIP)(self, team)


def _missing_store_error(home: Home) -> RelaydError:
    return RelaydError(f"The store is damaged: {home.store} is missing or empty.", HOW_TO_RESTORE)

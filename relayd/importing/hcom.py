"""This module reads hcom's table of events, which may hold copies of other devices' events."""

from collections.abc import Iterator
from pathlib import Path

import apsw
import msgspec

from relayd.common.parsing import decode_json
from relayd.importing.records import (
    ImportNote,
    SourceMember,
    SourceMessage,
    SourceRecord,
    parse_time,
    skipped,
    wrong_folder,
)
from relayd.importing.snapshots import read_stores, require_layout

TEAM = "hcom"
_NEWEST_SCHEMA = 20
_DATA = "iif(json_valid(data), data, '{}')"


class _HcomRelay(msgspec.Struct):
    id: int  # on the device that sent it
    short: str = ""  # that device's CODE


class _HcomMessage(msgspec.Struct):
    sender: str = msgspec.field(name="from")
    text: str
    delivered_to: tuple[str, ...] = ()
    intent: str | None = None
    thread: str | None = None
    reply_to: str | int | None = None
    relay: _HcomRelay | None = msgspec.field(name="_relay", default=None)


def read(path: Path) -> Iterator[SourceRecord]:
    folder = path.parent if path.name == "hcom.db" else path
    folder = folder / ".hcom" if (folder / ".hcom").is_dir() else folder
    main, archived = folder / "hcom.db", sorted(folder.glob("archive/*/hcom.db"))
    if not (main.is_file() or archived):
        raise wrong_folder(path, "hcom", "hcom.db", "it, usually ~/.hcom")
    yield SourceMember(TEAM)
    yield from read_stores(main, archived, _records)


def _records(db: apsw.Connection, store: Path) -> Iterator[SourceRecord]:
    events = "id, timestamp, type, instance, data"
    instances = "name, last_event_id, directory"
    require_layout(db, store, _NEWEST_SCHEMA, events=events, instances=instances)
    if store.parent.parent.name != "archive":
        query = "SELECT name, directory FROM instances WHERE name NOT LIKE '%:%'"
        yield from (SourceMember(TEAM, name, directory) for name, directory in db.execute(query))
    cursors, places = _cursors(db), _ReplyTargets(db, store)
    for row, at, data in db.execute(
        "SELECT id, CAST(timestamp AS BLOB), CAST(data AS BLOB) FROM events"
        " WHERE type = 'message' ORDER BY id"
    ):
        try:
            message = decode_json(data or b"", _HcomMessage)
            sent_ms = parse_time((at or b"").decode())
        except ValueError as error:
            yield skipped(places.of(row), error)
            continue
        for name in (message.sender, *message.delivered_to):
            if ":" in name:
                yield ImportNote("name", f"{name}, of another device, is {_bare(name)} here.")
        labels = {"intent": message.intent, "thread": message.thread}
        yield SourceMessage(
            team=TEAM,
            place=places.of(row),
            source_id=str(message.relay.id if message.relay else row),
            sender=_bare(message.sender),
            to=tuple(map(_bare, message.delivered_to)),
            sent_ms=sent_ms,
            body=message.text.encode(),
            read=tuple(_bare(to) for to in message.delivered_to if row <= cursors.get(to, 0)),
            answers=places.answered_by(message),
            summary=", ".join(f"{name}: {text}" for name, text in labels.items() if text) or None,
        )


def _bare(name: str) -> str:
    """A device's own store has no CODE after the name, so no copy may keep it."""
    return name.partition(":")[0]


def _cursors(db: apsw.Connection) -> dict[str, int]:
    """Stopping an agent moves its row into an event. Other devices' cursors count other rows."""
    found = db.execute(
        f"SELECT instance, {_DATA} ->> '$.snapshot.last_event_id' FROM events"
        " WHERE type = 'life' ORDER BY id; SELECT name, last_event_id FROM instances"
    )
    return {name: at for name, at in found if isinstance(at, int) and name and ":" not in name}


class _ReplyTargets:
    """A reply names `ID` on its sender's device, or `ID:CODE` on another."""

    def __init__(self, db: apsw.Connection, store: Path) -> None:
        self._db, self._store = db, store
        db.execute(
            f"CREATE TABLE relayd_copies AS SELECT id AS row, {_DATA} ->> '$._relay.short' AS code,"
            f" CAST({_DATA} ->> '$._relay.id' AS TEXT) AS origin FROM events WHERE code NOT NULL;"
            "CREATE INDEX relayd_origins ON relayd_copies (code, origin)"
        )
        self._others = {code for (code,) in db.execute("SELECT DISTINCT code FROM relayd_copies")}

    def of(self, row: object) -> str:
        return f"{self._store}, event {row}"

    def answered_by(self, message: _HcomMessage) -> str | None:
        if not message.reply_to:
            return None
        number, _, code = str(message.reply_to).upper().partition(":")
        if message.relay and code and code not in self._others:
            return self.of(number)  # the code is this device's own
        code = code or (message.relay.short if message.relay else "")
        if not (code or message.relay):
            return self.of(number)
        query = "SELECT max(row) FROM relayd_copies WHERE code = ? AND origin = ?"
        return self.of(self._db.execute(query, (code, number)).get or f"{number}:{code}")

"""This module stages a whole source on disk, in relayd's terms.

A wrong one thus fails before anything is stored.
"""

import os
from collections import Counter, defaultdict
from collections.abc import Iterator

import apsw
import msgspec

from relayd.common.limits import MAX_BODY_BYTES, MAX_RECIPIENTS, MAX_SUMMARY
from relayd.common.text import one_line
from relayd.importing.names import seat_name, team_name
from relayd.importing.records import ImportNote, SourceMember, SourceMessage, SourceRecord, skipped
from relayd.importing.report import ImportNotes, printable
from relayd.mail.events import ImportOrigin
from relayd.maintenance.disk_space import require_space

_BATCH_MESSAGES = 250
_BATCH_BYTES = 2 * 2**20
_TABLES = """
CREATE TABLE mail (team TEXT, key BLOB, progress INTEGER, packed BLOB, UNIQUE (team, key));
CREATE INDEX mail_in_order ON mail (team);
CREATE TABLE places (place TEXT PRIMARY KEY, key BLOB) WITHOUT ROWID;
BEGIN
"""


class StagedMessage(msgspec.Struct, array_like=True):
    key: bytes
    origin: ImportOrigin
    sender: str
    to: tuple[str, ...]
    body: str
    summary: str | None
    answers: bytes | None  # a key


class StagedTeam(msgspec.Struct):
    spellings: set[str] = set()  # of the team
    names: dict[str, set[str]] = {}  # each name here, with its spellings at the source
    registered: Counter[str] = msgspec.field(default_factory=Counter)  # by spelling
    recipients: set[str] = set()
    projects: set[str] = set()

    def name(self, spelling: str) -> str:
        self.names.setdefault(name := seat_name(spelling), set()).add(spelling)
        return name

    @property
    def seats(self) -> list[str]:
        return sorted({*map(seat_name, self.registered), *self.recipients})

    def notes(self, team: str) -> Iterator[ImportNote]:
        if text := _renaming(team, self.spellings):
            yield ImportNote("team", text)
        for name, spellings in sorted(self.names.items()):
            if text := _renaming(name, spellings):
                yield ImportNote("name", f"In {team}, {text}")
        for spelling, times in self.registered.items():
            if times > 1:
                yield ImportNote(
                    "name", f"In {team}, {spelling} is registered {times} times: one seat."
                )
        for name in sorted(self.recipients - set(map(seat_name, self.registered))):
            yield ImportNote(
                "name", f"In {team}, {name} has mail but is not registered: it has a seat."
            )


def _renaming(name: str, spellings: set[str]) -> str | None:
    listed = " and ".join(f'"{each}"' for each in sorted(spellings))
    if len(spellings) > 1:
        return f"{listed} are all {name} here, and share their mail."
    return None if spellings == {name} else f"{listed} is {name} here."


def _sqlite_temporary_folder() -> str:
    """SQLite takes the first of these that it can write to."""
    chosen = (os.environ.get(name, "") for name in ("SQLITE_TMPDIR", "TMPDIR"))
    folders = (*chosen, "/var/tmp", "/usr/tmp", "/tmp")
    return next((each for each in folders if os.access(each, os.W_OK | os.X_OK)), ".")


class StagingArea:
    def __init__(self, tool: str, notes: ImportNotes) -> None:
        self.tool, self.notes = tool, notes
        self.teams: dict[str, StagedTeam] = defaultdict(StagedTeam)
        self._db = apsw.Connection("")  # on disk, and gone when it is closed
        self._db.execute(_TABLES)
        self._checked_bytes = 0  # bytes that may be added before the disk is looked at again

    def close(self) -> None:
        self._db.close()

    def add(self, record: SourceRecord) -> None:
        if isinstance(record, ImportNote):
            self.notes.add(record)
            return
        roster = self.teams[team := team_name(record.team)]
        roster.spellings.add(record.team)
        if isinstance(record, SourceMember):
            if record.name is not None:
                roster.name(record.name)
                roster.registered[record.name] += 1
            roster.projects.update(filter(None, [record.project]))
        elif len(record.to) > MAX_RECIPIENTS:
            self.notes.add(skipped(record.place, f"it has over {MAX_RECIPIENTS:,} recipients"))
        else:
            self._add_message(team, roster, record)

    def _add_message(self, team: str, roster: StagedTeam, letter: SourceMessage) -> None:
        sender, to = roster.name(letter.sender), tuple(dict.fromkeys(map(roster.name, letter.to)))
        roster.recipients.update(to)
        read, acked = tuple(map(seat_name, letter.read)), tuple(map(seat_name, letter.acked))
        summary = letter.summary and one_line(letter.summary)[:MAX_SUMMARY]
        answers = self._answered_by(letter)
        for part, body in enumerate(self._bodies(letter)):
            source_id = f"{letter.source_id}/{part}" if part else letter.source_id
            origin = ImportOrigin(self.tool, source_id, letter.sent_ms, read, acked)
            key = origin.key(sender, body)
            packed = msgspec.msgpack.encode(
                StagedMessage(key, origin, sender, to, body, summary, answers)
            )
            self._check_space(len(packed))
            # Of one message in two stores, the copy that got further counts.
            self._db.execute(
                "INSERT INTO mail VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE"
                " SET progress = ?3, packed = ?4 WHERE progress < ?3;"
                "INSERT OR IGNORE INTO places VALUES (?, ?)",
                (team, key, len(read) + 2 * len(acked), packed, printable(letter.place), key),
            )
            answers = key

    def _check_space(self, size: int) -> None:
        self._checked_bytes -= size
        if self._checked_bytes < 0:
            require_space(_sqlite_temporary_folder(), 2 * _BATCH_BYTES, "staging the import")
            self._checked_bytes = _BATCH_BYTES

    def _answered_by(self, letter: SourceMessage) -> bytes | None:
        if letter.answers is None:
            return None
        query = "SELECT key FROM places WHERE place = ?"
        key: bytes | None = self._db.execute(query, (printable(letter.answers),)).get
        if key is None:
            text = f"{letter.place} answers a message that was not found, so it starts a thread."
            self.notes.add(ImportNote("reply", text))
        return key

    def _bodies(self, letter: SourceMessage) -> Iterator[str]:
        rest = letter.body.decode(errors="backslashreplace").encode()
        if rest != letter.body:
            text = f"{letter.place} is not UTF-8, so each stray byte is written like \\xff."
            self.notes.add(ImportNote("body", text))
        if len(rest) > MAX_BODY_BYTES:
            text = f"{letter.place} is over the limit of a body, so it continues in replies."
            self.notes.add(ImportNote("body", text))
        while len(rest) > MAX_BODY_BYTES:
            yield (part := rest[:MAX_BODY_BYTES].decode(errors="ignore"))  # whole characters
            rest = rest[len(part.encode()) :]
        yield rest.decode()

    def count(self, team: str) -> int:
        return int(self._db.execute("SELECT count(*) FROM mail WHERE team = ?", (team,)).get)

    def batches(self, team: str) -> Iterator[list[StagedMessage]]:
        batch, size, decoder = [], 0, msgspec.msgpack.Decoder(StagedMessage)
        query = "SELECT packed FROM mail WHERE team = ? ORDER BY rowid"
        for (packed,) in self._db.execute(query, (team,)):
            batch.append(decoder.decode(packed))
            size += len(packed)
            if len(batch) == _BATCH_MESSAGES or size > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        yield batch

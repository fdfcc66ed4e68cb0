"""A whole source in relayd's terms, on disk. A wrong one thus fails before anything is stored."""

from collections import Counter, defaultdict
from collections.abc import Iterator

import apsw
import msgspec

from relayd.importing.naming import seat_name, team_name
from relayd.importing.records import Letter, Member, Note, Record, skipped
from relayd.importing.report import Notes, printable
from relayd.mail.events import Origin
from relayd.mail.limits import MAX_BODY_BYTES, MAX_RECIPIENTS, MAX_SUMMARY
from relayd.text import one_line

_BATCH_MESSAGES = 250
_BATCH_BYTES = 2 * 2**20
_TABLES = """
CREATE TABLE mail (team TEXT, key BLOB, progress INTEGER, packed BLOB, UNIQUE (team, key));
CREATE INDEX mail_in_order ON mail (team);
CREATE TABLE places (place TEXT PRIMARY KEY, key BLOB) WITHOUT ROWID;
BEGIN
"""


class Staged(msgspec.Struct, array_like=True):
    key: bytes
    origin: Origin
    sender: str
    to: tuple[str, ...]
    body: str
    summary: str | None
    answers: bytes | None  # a key


class Roster(msgspec.Struct):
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

    def notes(self, team: str) -> Iterator[Note]:
        if text := _renaming(team, self.spellings):
            yield Note("team", text)
        for name, spellings in sorted(self.names.items()):
            if text := _renaming(name, spellings):
                yield Note("name", f"In {team}, {text}")
        for spelling, times in self.registered.items():
            if times > 1:
                yield Note("name", f"In {team}, {spelling} is registered {times} times: one seat.")
        for name in sorted(self.recipients - set(map(seat_name, self.registered))):
            yield Note("name", f"In {team}, {name} has mail but is not registered: it has a seat.")


def _renaming(name: str, spellings: set[str]) -> str | None:
    listed = " and ".join(f'"{each}"' for each in sorted(spellings))
    if len(spellings) > 1:
        return f"{listed} are all {name} here, and share their mail."
    return None if spellings == {name} else f"{listed} is {name} here."


class Stage:
    def __init__(self, tool: str, notes: Notes) -> None:
        self.tool, self.notes = tool, notes
        self.teams: dict[str, Roster] = defaultdict(Roster)
        self._db = apsw.Connection("")  # on disk, and gone when it is closed
        self._db.execute(_TABLES)

    def close(self) -> None:
        self._db.close()

    def add(self, record: Record) -> None:
        if isinstance(record, Note):
            self.notes.add(record)
            return
        roster = self.teams[team := team_name(record.team)]
        roster.spellings.add(record.team)
        if isinstance(record, Member):
            if record.name is not None:
                roster.name(record.name)
                roster.registered[record.name] += 1
            roster.projects.update(filter(None, [record.project]))
        elif len(record.to) > MAX_RECIPIENTS:
            self.notes.add(skipped(record.place, f"it has over {MAX_RECIPIENTS:,} recipients"))
        else:
            self._add_letter(team, roster, record)

    def _add_letter(self, team: str, roster: Roster, letter: Letter) -> None:
        sender, to = roster.name(letter.sender), tuple(dict.fromkeys(map(roster.name, letter.to)))
        roster.recipients.update(to)
        read, acked = tuple(map(seat_name, letter.read)), tuple(map(seat_name, letter.acked))
        summary = letter.summary and one_line(letter.summary)[:MAX_SUMMARY]
        answers = self._answered_by(letter)
        for part, body in enumerate(self._bodies(letter)):
            source_id = f"{letter.source_id}/{part}" if part else letter.source_id
            origin = Origin(self.tool, source_id, letter.sent_ms, read, acked)
            key = origin.key(sender, body)
            packed = msgspec.msgpack.encode(Staged(key, origin, sender, to, body, summary, answers))
            # Of one message in two stores, the copy that got further counts.
            self._db.execute(
                "INSERT INTO mail VALUES (?1, ?2, ?3, ?4) ON CONFLICT DO UPDATE"
                " SET progress = ?3, packed = ?4 WHERE progress < ?3;"
                "INSERT OR IGNORE INTO places VALUES (?, ?)",
                (team, key, len(read) + 2 * len(acked), packed, printable(letter.place), key),
            )
            answers = key

    def _answered_by(self, letter: Letter) -> bytes | None:
        if letter.answers is None:
            return None
        query = "SELECT key FROM places WHERE place = ?"
        key: bytes | None = self._db.execute(query, (printable(letter.answers),)).get
        if key is None:
            text = f"{letter.place} answers a message that was not found, so it starts a thread."
            self.notes.add(Note("reply", text))
        return key

    def _bodies(self, letter: Letter) -> Iterator[str]:
        rest = letter.body.decode(errors="backslashreplace").encode()
        if rest != letter.body:
            text = f"{letter.place} is not UTF-8, so each stray byte is written like \\xff."
            self.notes.add(Note("body", text))
        if len(rest) > MAX_BODY_BYTES:
            text = f"{letter.place} is over the limit of a body, so it goes on in replies."
            self.notes.add(Note("body", text))
        while len(rest) > MAX_BODY_BYTES:
            yield (part := rest[:MAX_BODY_BYTES].decode(errors="ignore"))  # whole characters
            rest = rest[len(part.encode()) :]
        yield rest.decode()

    def count(self, team: str) -> int:
        return int(self._db.execute("SELECT count(*) FROM mail WHERE team = ?", (team,)).get)

    def batches(self, team: str) -> Iterator[list[Staged]]:
        batch, size, decoder = [], 0, msgspec.msgpack.Decoder(Staged)
        query = "SELECT packed FROM mail WHERE team = ? ORDER BY rowid"
        for (packed,) in self._db.execute(query, (team,)):
            batch.append(decoder.decode(packed))
            size += len(packed)
            if len(batch) == _BATCH_MESSAGES or size > _BATCH_BYTES:
                yield batch
                batch, size = [], 0
        yield batch

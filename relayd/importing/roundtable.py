"""Roundtable Messaging: a file for each message, and a ledger for each sender with the times."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

import apsw
import msgspec

from relayd.importing.records import Letter, Member, Note, Record, parse_time, skipped, wrong_folder
from relayd_auth.errors import BadInput

_SCHEMA = "roundtable.message_event.v1"
_RECEIPT = "sync-ack"
_HEADER = re.compile(r"\s*\[([^\n]+?)→(\S+) ([^\n]+?) id=([^\s\]]{1,180})\] ?".encode())
_TABLES = """
CREATE TABLE mail (id PRIMARY KEY, sender, recipient, kind, body, has_file);
CREATE TABLE times (id PRIMARY KEY, ms);
CREATE TABLE acks (id, recipient, PRIMARY KEY (id, recipient));
"""


class _Versioned(msgspec.Struct):
    schema: str


class _Entry(msgspec.Struct):
    msg_id: str
    ts: str
    rendered_text: str | None = None


def read(path: Path) -> Iterator[Record]:
    project = path.parent if path.name == ".roundtable" else path
    folder, team = project / ".roundtable", project.name
    if not (folder / "inbox").is_dir():
        raise wrong_folder(path, "Roundtable", ".roundtable/inbox", "the project that holds it")
    yield Member(team, project=str(project))
    with closing(apsw.Connection("")) as db, db:  # on disk, and gone when it is closed
        db.execute(_TABLES)
        for inbox in sorted(filter(Path.is_dir, (folder / "inbox").iterdir())):
            yield Member(team, inbox.name)
            # In this order, a file that moves meanwhile is still seen.
            yield from _read_files(db, inbox / "new")
            yield from _read_files(db, inbox / "cur")
        for ledger in sorted(folder.glob("messages/*.jsonl")):
            yield from _read_ledger(db, ledger)
        yield from _letters(db, team)


def _read_files(db: apsw.Connection, folder: Path) -> Iterator[Note]:
    for file in os.scandir(folder) if folder.is_dir() else ():
        if file.name.startswith("."):
            continue
        try:
            with suppress(FileNotFoundError):
                _keep(db, Path(file).read_bytes(), has_file=True, acked=folder.name == "cur")
        except (ValueError, OSError) as error:
            yield skipped(file.path, error)


def _keep(db: apsw.Connection, text: bytes, *, has_file: bool, acked: bool = False) -> None:
    text = text.removeprefix(BOM_UTF8).replace(b"\r\n", b"\n")
    if not (header := _HEADER.match(text)):
        raise ValueError("it does not start with [FROM→TO kind id=ID]")
    sender, to, kind, identifier = (part.decode() for part in header.groups())
    sender, to, body = sender.lower(), to.lower(), text[header.end() :].rstrip(b"\n")
    acks = [(identifier, to)] if acked else []
    if kind == _RECEIPT:
        refs = re.search(rb"refs=(\S+)", body)
        acks = [(each, sender) for each in refs[1].decode().split(",")] if refs else []
    else:
        row = (identifier, sender, to, kind, body, has_file)
        db.execute("INSERT OR IGNORE INTO mail VALUES (?, ?, ?, ?, ?, ?)", row)
    db.executemany("INSERT OR IGNORE INTO acks VALUES (?, ?)", acks)


def _read_ledger(db: apsw.Connection, ledger: Path) -> Iterator[Note]:
    with ledger.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if not (line := line.removeprefix(BOM_UTF8).strip()):
                continue
            try:
                if (found := msgspec.json.decode(line, type=_Versioned).schema) != _SCHEMA:
                    raise BadInput(
                        f"{ledger}, line {number}, has the schema {found}; {_SCHEMA} was expected.",
                        "If Roundtable is newer, upgrade relayd.",
                    )
                entry = msgspec.json.decode(line, type=_Entry)
                db.execute(
                    "INSERT INTO times VALUES (?1, ?2) ON CONFLICT DO UPDATE SET ms = min(ms, ?2)",
                    (entry.msg_id, parse_time(entry.ts)),
                )
                if entry.rendered_text:
                    _keep(db, entry.rendered_text.encode(), has_file=False)
            except ValueError as error:
                yield skipped(f"{ledger}, line {number},", error)


def _letters(db: apsw.Connection, team: str) -> Iterator[Record]:
    for identifier, sender, to, kind, body, has_file, sent_ms, is_acked in db.execute(
        "SELECT mail.*, ms, (id, recipient) IN acks FROM mail LEFT JOIN times USING (id)"
        " ORDER BY ms, id"
    ):
        if sent_ms is None:
            try:
                sent_ms = parse_time(identifier.partition("-")[0])
            except ValueError:
                yield skipped(identifier, "neither a ledger nor its id gives its time")
                continue
            yield Note("source", f"{identifier} is in no ledger, so its time is from its id.")
        if not has_file:
            yield Note("source", f"{identifier} has no readable file, so it is from the ledger.")
        yield Letter(
            *(team, identifier, identifier, sender, (to,), sent_ms, body),
            acked=(to,) if is_acked else (),
            summary=f"kind: {kind}",
        )

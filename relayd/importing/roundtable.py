"""This module reads the message files and the senders' ledgers of Roundtable, now pneu."""

import os
import re
from codecs import BOM_UTF8
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path
from uuid import UUID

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
from relayd_auth.errors import BadInput

_SCHEMA = "roundtable.message_event.v1"
_RECEIPT = "sync-ack"
_CENTRAL_MARKER = ".roundtable-mail.json"
# Fields after the id, such as origin=UUID, say nothing that is kept.
_HEADER = re.compile(
    r"\s*\[([^\n]+?)→(\S+) ([^\n]+?) id=([^\s\]]{1,180})(?: \w+=[^\s\]]*)*\] ?".encode()
)
_TABLES = """
CREATE TABLE mail (id PRIMARY KEY, sender, recipient, kind, body, has_file);
CREATE TABLE times (id PRIMARY KEY, ms);
CREATE TABLE acks (id, recipient, PRIMARY KEY (id, recipient));
"""


class _LedgerSchema(msgspec.Struct):
    schema: str


class _LedgerLine(msgspec.Struct):
    msg_id: str
    ts: str
    kind: str | None = None
    rendered_text: str | None = None
    origin_uuid: str | None = None
    target_project_uuid: str | None = None

    @property
    def went_elsewhere(self) -> bool:
        projects = {self.origin_uuid, self.target_project_uuid} - {None}
        return len(projects) > 1 and self.kind != _RECEIPT


class _ProjectFile(msgspec.Struct):
    uuid: UUID


def read(path: Path) -> Iterator[SourceRecord]:
    if (path / _CENTRAL_MARKER).is_file():
        member, folders = SourceMember("roundtable"), [path]
    else:
        project = path.parent if path.name == ".roundtable" else path
        member = SourceMember(project.name, project=str(project))
        folders = _mail_folders(project / ".roundtable")
    if not folders:
        usual = "the project that holds it, or its central store, such as ~/.pneu/mail/UUID"
        raise wrong_folder(path, "Roundtable", ".roundtable/mail or .roundtable/inbox", usual)
    yield member
    inboxes = sorted(each for folder in folders for each in folder.glob("inbox/*") if each.is_dir())
    yield from (SourceMember(member.team, name) for name in sorted({each.name for each in inboxes}))
    with closing(apsw.Connection("")) as db, db:  # on disk, and gone when it is closed
        db.execute(_TABLES)
        for inbox in inboxes:
            # In this order, a file that moves meanwhile is still seen.
            yield from _read_files(db, inbox / "new")
            yield from _read_files(db, inbox / "cur")
        for ledger in sorted(each for f in folders for each in f.glob("messages/*.jsonl")):
            yield from _read_ledger(db, ledger)
        yield from _messages(db, member.team)


def _mail_folders(state: Path) -> list[Path]:
    """The project's own and its central one. Mail that a move left in both is read once."""
    folders = [state, state / "mail"]  # the latter is a link to the central one, and may be gone
    with suppress(OSError, ValueError):
        project = decode_json((state / "project.json").read_text("utf-8-sig"), _ProjectFile).uuid
        homes = [Path.home() / ".pneu", Path.home() / ".roundtable"]
        if registry := os.environ.get("RT_PROJECTS_FILE"):
            homes.append(Path(registry).expanduser().parent)
        folders += [home / "mail" / str(project) for home in homes]
    return sorted({folder.resolve() for folder in folders if (folder / "inbox").is_dir()})


def _read_files(db: apsw.Connection, folder: Path) -> Iterator[ImportNote]:
    for file in os.scandir(folder) if folder.is_dir() else ():
        if file.name.startswith("."):
            continue
        try:
            with suppress(FileNotFoundError):
                _store_message(
                    db, Path(file).read_bytes(), has_file=True, acked=folder.name == "cur"
                )
        except (ValueError, OSError) as error:
            yield skipped(file.path, error)


def _store_message(
    db: apsw.Connection, text: bytes, *, has_file: bool, acked: bool = False
) -> None:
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


def _read_ledger(db: apsw.Connection, ledger: Path) -> Iterator[ImportNote]:
    with ledger.open("rb") as lines:
        for number, line in enumerate(lines, 1):
            if not (line := line.removeprefix(BOM_UTF8).strip()):
                continue
            try:
                if (found := decode_json(line, _LedgerSchema).schema) != _SCHEMA:
                    raise BadInput(
                        f"{ledger}, line {number}, has the schema {found}; {_SCHEMA} was expected.",
                        "If Roundtable is newer, upgrade relayd.",
                    )
                entry = decode_json(line, _LedgerLine)
                if entry.went_elsewhere:
                    yield ImportNote(
                        "project", f"{entry.msg_id} went to another project; import that."
                    )
                    continue
                db.execute(
                    "INSERT INTO times VALUES (?1, ?2) ON CONFLICT DO UPDATE SET ms = min(ms, ?2)",
                    (entry.msg_id, parse_time(entry.ts)),
                )
                if entry.rendered_text:
                    _store_message(db, entry.rendered_text.encode(), has_file=False)
            except ValueError as error:
                yield skipped(f"{ledger}, line {number},", error)


def _messages(db: apsw.Connection, team: str) -> Iterator[SourceRecord]:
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
            yield ImportNote("source", f"{identifier} is in no ledger, so its time is from its id.")
        if not has_file:
            yield ImportNote(
                "source", f"{identifier} has no readable file, so it is from the ledger."
            )
        yield SourceMessage(
            *(team, identifier, identifier, sender, (to,), sent_ms, body),
            acked=(to,) if is_acked else (),
            summary=f"kind: {kind}",
        )

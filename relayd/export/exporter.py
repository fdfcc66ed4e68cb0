"""The export operation writes a task, thread, room or team to a draft that can be reviewed."""

import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO

import msgspec

from relayd.export import records
from relayd.export.markdown import markdown
from relayd.export.redaction import Redaction, Redactor
from relayd.seats.caller import Caller, team_of
from relayd.store.node import Node
from relayd_auth.errors import BadInput, Refused

_CHUNK_BYTES = 1024 * 1024


class ExportRequest(msgspec.Struct, kw_only=True):
    kind: str  # task, thread, room or team
    id: str | None = None  # a team needs none
    format: str | None = None  # markdown or jsonl; by default the file's name decides
    file: str | None = None  # where it is to be saved, which must not exist
    redact: bool = True


class PreparedExport(msgspec.Struct):
    """This is a whole export in a temporary file, with what redaction took out of it."""

    draft: IO[bytes]
    removed: list[Redaction]
    attachments: int  # They are named, and their bytes are left out.

    def chunks(self) -> Iterator[bytes]:
        self.draft.seek(0)
        return iter(lambda: self.draft.read(_CHUNK_BYTES), b"")

    def save(self, path: str) -> None:
        with open(path, "xb") as file:
            file.writelines(self.chunks())


@contextmanager
def prepare_export(node: Node, caller: Caller, request: ExportRequest) -> Iterator[PreparedExport]:
    if request.file and os.path.lexists(request.file):
        raise Refused(f"{request.file} exists already.", "Name a new file.")
    by_name = "jsonl" if (request.file or "").lower().endswith(".jsonl") else "markdown"
    as_lines = (request.format or by_name) == "jsonl"
    redactor = Redactor(node) if request.redact else None
    with tempfile.TemporaryFile(dir=node.home.path) as draft:
        attachments = 0
        for record in _records(node, caller, request.kind, request.id):
            parts = (record, *record.get("history", ()))
            attachments += sum(len(each.get("attachments", ())) for each in parts)
            record = redactor.clean(record) if redactor else record
            draft.write(
                msgspec.json.encode(record) + b"\n" if as_lines else markdown(record).encode()
            )
        yield PreparedExport(draft, redactor.removed() if redactor else [], attachments)


def _records(
    node: Node, caller: Caller, kind: str, which: str | None
) -> Iterator[records.ExportRecord]:
    if kind == "team":
        caller = msgspec.structs.replace(caller, team=which or caller.team)
        return records.of_team(team_of(node, caller))
    if which is None:
        raise BadInput(f"Which {kind}?", f"Run: relayd export {kind} ID")
    if kind == "room":
        return records.of_room(node, which, team_of(node, caller) if caller.team else None)
    return records.of_task(node, which) if kind == "task" else records.of_thread(node, which)

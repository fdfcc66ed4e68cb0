"""This module defines how an event names a file, and the tables of those that do."""

import re
from collections.abc import Iterable, Sequence
from typing import Annotated

import msgspec

from relayd.common.limits import MAX_ATTACHMENTS, MAX_FILE_NAME
from relayd.store.node import Node
from relayd_auth.errors import BadInput
from relayd_sync.files.reference import FileRef
from relayd_sync.storage.log import LogEntry

# Slashes, controls, line breaks and marks of direction. They are spelt out, since what an
# interpreter takes for one may change.
NOT_IN_NAME = r"[/\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]"

SCHEMA = """
CREATE TABLE attachments (
    pos INTEGER NOT NULL, number INTEGER NOT NULL, team BLOB NOT NULL, author BLOB NOT NULL,
    name TEXT NOT NULL, sha256 BLOB NOT NULL, size INTEGER NOT NULL, chunks_hash BLOB NOT NULL,
    PRIMARY KEY (pos, number)
) WITHOUT ROWID;
CREATE INDEX attachments_by_hash ON attachments (sha256, team);
CREATE TABLE attachment_targets (  -- the nodes that a file is sent to without their asking
    sha256 BLOB NOT NULL, node BLOB NOT NULL, pos INTEGER NOT NULL, team BLOB NOT NULL,
    PRIMARY KEY (sha256, node, pos)
) WITHOUT ROWID;
"""


class Attachment(msgspec.Struct, frozen=True):
    """An attachment is a file with a name. The name is a label, never a path."""

    name: Annotated[str, msgspec.Meta(min_length=1, max_length=MAX_FILE_NAME)]
    file: FileRef


Attachments = Annotated[tuple[Attachment, ...], msgspec.Meta(max_length=MAX_ATTACHMENTS)]


def check_attachments(attachments: Iterable[Attachment]) -> None:
    for each in attachments:
        if re.search(NOT_IN_NAME, each.name) or each.name in (".", ".."):
            raise BadInput("An attachment's name is one line of text, with no slash.")


def format1_note(attachments: Sequence[Attachment]) -> str:
    """The end of a text, by which format 1 shows its files.

    Later formats cut it off by matching it, so its words must never change.
    """
    if not attachments:
        return ""
    lines = "".join(f"\nAttached: {each.name} ({each.file.size} bytes)" for each in attachments)
    return f"\n{lines}\nUpgrade relayd on this machine to get attached files."


def register(
    node: Node, entry: LogEntry, attachments: Iterable[Attachment], nodes: Iterable[bytes]
) -> None:
    """Record that an event names these files, and that these nodes should get them."""
    author = entry.event.author
    targets = set(nodes) - {author}
    for number, each in enumerate(attachments):
        file = each.file
        node.db.run(
            "REPLACE INTO attachments VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
            *(entry.pos, number, entry.team, author, each.name),
            *(file.sha256, file.size, file.chunks_hash),
        )
        node.db.run_many(
            "INSERT OR IGNORE INTO attachment_targets VALUES (?, ?, ?, ?)",
            [(file.sha256, key, entry.pos, entry.team) for key in targets],
        )


def unregister(node: Node, pos: int) -> None:
    for sha256 in node.db.column("DELETE FROM attachments WHERE pos = ? RETURNING sha256", pos):
        node.db.run("DELETE FROM attachment_targets WHERE sha256 = ? AND pos = ?", sha256, pos)


def attachments_of(node: Node, pos: int) -> list[Attachment]:
    query = "SELECT name, sha256, size, chunks_hash FROM attachments WHERE pos = ? ORDER BY number"
    return [Attachment(name, FileRef(*file)) for name, *file in node.db.rows(query, pos)]

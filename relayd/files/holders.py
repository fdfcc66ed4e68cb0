"""This module records which nodes have received which files."""

from typing import Annotated, ClassVar

import msgspec

from relayd.common.limits import MAX_ATTACHMENTS
from relayd.files.demands import drop_demand
from relayd.store.node import Node
from relayd.store.payloads import Payload, roster_rules
from relayd_sync.files.store import FileStore
from relayd_sync.storage.events import Hash
from relayd_sync.storage.log import LogEntry

_FILES_PER_EVENT = 1000

SCHEMA = """
CREATE TABLE file_holders (  -- a node may have pruned the file since
    sha256 BLOB NOT NULL, node BLOB NOT NULL, pos INTEGER NOT NULL, team BLOB NOT NULL,
    is_recipient INTEGER NOT NULL,  -- otherwise it carried the file, or asked for it
    PRIMARY KEY (sha256, pos, node)
) WITHOUT ROWID;
CREATE INDEX attachment_targets_by_node ON attachment_targets (node, pos);
CREATE TRIGGER forget_holders AFTER DELETE ON attachments BEGIN
    DELETE FROM file_holders WHERE sha256 = old.sha256 AND pos = old.pos;
END;
"""

AttachmentNumber = Annotated[int, msgspec.Meta(ge=0, lt=MAX_ATTACHMENTS)]


class FilesHeld(Payload):
    """The author has these files on its disk.

    Each is named by its event and its number there. So a file that is sent again after a prune
    travels again, and no hash outlives an erasure.
    """

    kind: ClassVar[str] = "file.held"
    files: tuple[tuple[Hash, AttachmentNumber], ...]

    def cites(self) -> tuple[bytes, ...]:
        return tuple(dict.fromkeys(event for event, _ in self.files))

    def apply(self, node: Node, entry: LogEntry) -> None:
        query = "SELECT sha256, pos FROM events JOIN attachments USING (pos)"
        for each in self.files:
            for sha256, pos in node.db.rows(f"{query} WHERE id = ? AND number = ?", *each):
                row = (sha256, entry.event.author, pos)
                is_recipient = node.db.column(
                    "DELETE FROM attachment_targets"
                    " WHERE sha256 = ? AND node = ? AND pos = ? RETURNING 1",
                    *row,
                )
                node.db.run(
                    "INSERT OR IGNORE INTO file_holders VALUES (?, ?, ?, ?, ?)",
                    *(*row, entry.team, bool(is_recipient)),
                )


def confirm_files(node: Node, team: bytes) -> None:
    """Tell the team of the files that were sent to this node, and are now on its disk."""
    store = FileStore(node.home.files)
    awaited = node.db.rows(
        "SELECT sha256, id, number FROM attachment_targets t CROSS JOIN attachments"
        " USING (sha256, pos) CROSS JOIN events USING (pos) WHERE node = ? AND t.team = ?",
        *(node.me, team),
    )
    held = [(event, number) for sha256, event, number in awaited if store.has(sha256)]
    for start in range(0, len(held), _FILES_PER_EVENT):
        node.record(team, FilesHeld(tuple(held[start : start + _FILES_PER_EVENT])))


def arrived(node: Node, sha256: bytes) -> None:
    """Give the receipts that waited for this file, in each team that names it."""
    with node.transaction():
        drop_demand(node, sha256)
        for team in node.db.column(
            "SELECT DISTINCT team FROM attachments WHERE sha256 = ?", sha256
        ):
            node.after_ingest(team)
            _declare_copy(node, team, sha256)


def _declare_copy(node: Node, team: bytes, sha256: bytes) -> None:
    """A node that is no recipient tells of its copy too, so that others can ask it."""
    latest = node.db.row(
        "SELECT id, number FROM attachments a CROSS JOIN events USING (pos)"
        " WHERE sha256 = ?1 AND a.team = ?2 AND a.author != ?3 AND NOT EXISTS"
        " (SELECT 1 FROM file_holders WHERE sha256 = ?1 AND team = ?2 AND node = ?3)"
        " ORDER BY pos DESC LIMIT 1",
        *(sha256, team, node.me),
    )
    if latest and roster_rules().is_member(node, team, node.me):
        node.record(team, FilesHeld(((latest[0], latest[1]),)))


def missing_names(node: Node, pos: int, key: bytes) -> list[str]:
    """The files of that event which the node with this key has not confirmed."""
    return node.db.column(
        "SELECT name FROM attachment_targets CROSS JOIN attachments USING (sha256, pos)"
        " WHERE node = ? AND pos = ? ORDER BY number",
        *(key, pos),
    )

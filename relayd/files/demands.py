"""This module records the files that were asked for on this node. A demand never leaves it."""

from relayd.store.node import Node
from relayd_sync.files.reference import FileRef

TABLES = """
CREATE TABLE file_demands (
    team BLOB NOT NULL, sha256 BLOB NOT NULL, asked_ms INTEGER NOT NULL, PRIMARY KEY (sha256, team)
) WITHOUT ROWID;
"""
_LASTS_MS = 7 * 86_400_000  # It outlives its caller, since the file's holder may be asleep.


def demand(node: Node, team: bytes, file: FileRef) -> None:
    with node.transaction():
        node.db.run("DELETE FROM file_demands WHERE asked_ms < ?", node.now_ms() - _LASTS_MS)
        node.db.run("REPLACE INTO file_demands VALUES (?, ?, ?)", team, file.sha256, node.now_ms())


def drop_demand(node: Node, sha256: bytes) -> None:
    """Call this when the file arrives, so that it is not fetched again once it is pruned."""
    node.db.run("DELETE FROM file_demands WHERE sha256 = ?", sha256)


def is_demanded(node: Node, sha256: bytes) -> bool:
    query = "SELECT 1 FROM file_demands WHERE sha256 = ? AND asked_ms >= ?"
    return bool(node.db.value(query, sha256, node.now_ms() - _LASTS_MS))


def demands(node: Node) -> list[tuple[bytes, FileRef]]:
    """Each team and file, if an event still names it."""
    rows = node.db.rows(
        "SELECT DISTINCT team, sha256, size, chunks_hash"
        " FROM file_demands CROSS JOIN attachments USING (sha256, team) WHERE asked_ms >= ?",
        node.now_ms() - _LASTS_MS,
    )
    return [(team, FileRef(*file)) for team, *file in rows]

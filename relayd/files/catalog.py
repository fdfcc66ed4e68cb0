"""This module tells the transfer which files should move, and records those that arrive."""

from relayd.files import holders, quota
from relayd.files.demands import demands
from relayd.store.node import Node
from relayd_sync.files.catalog import FileKey, NamedFile
from relayd_sync.files.reference import FileRef

_NEEDED = """
SELECT DISTINCT named.team, named.sha256, size, chunks_hash, target.node
FROM attachment_targets AS target CROSS JOIN attachments AS named USING (sha256, pos)
"""


class AttachmentCatalog:
    """This is the `FileCatalog` of the files that events attach."""

    def wanted(self, node: Node) -> list[NamedFile]:
        needs: dict[FileKey, set[bytes]] = {}
        with node.db.snapshot():
            members = node.readers()
            for team, sha256, size, chunks_hash, key in node.db.rows(_NEEDED):
                if key in members.get(team, ()):
                    needs.setdefault((team, FileRef(sha256, size, chunks_hash)), set()).add(key)
            for asked in demands(node):
                needs.setdefault(asked, set()).add(node.me)
            return [
                NamedFile(team, ref, _sources(node, team, ref), frozenset(keys))
                for (team, ref), keys in needs.items()
            ]

    def find(self, node: Node, team: bytes, ref: FileRef) -> NamedFile | None:
        named = node.db.value(
            "SELECT 1 FROM attachments"
            " WHERE sha256 = ? AND team = ? AND size = ? AND chunks_hash = ?",
            *(ref.sha256, team, ref.size, ref.chunks_hash),
        )
        return NamedFile(team, ref, _sources(node, team, ref), frozenset()) if named else None

    def make_room(self, node: Node, size: int) -> str | None:
        return quota.make_room(node, size)

    def arrived(self, node: Node, file: NamedFile) -> None:
        holders.arrived(node, file.ref.sha256)


def _sources(node: Node, team: bytes, ref: FileRef) -> frozenset[bytes]:
    """This node is left out: having pruned a file, it must still carry one that is sent again."""
    query = (
        "SELECT author FROM attachments WHERE sha256 = ?1 AND team = ?2"
        " UNION SELECT node FROM file_holders WHERE sha256 = ?1 AND team = ?2"
    )
    return frozenset(node.db.column(query, ref.sha256, team)) - {node.me}


CATALOG = AttachmentCatalog()

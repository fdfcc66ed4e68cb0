"""This module lists the files in the home, and says which of them must stay."""

import os
from collections import defaultdict

import msgspec

from relayd.features import FILES_IN_USE
from relayd.store.node import Node
from relayd.store.payloads import load_registered, roster_rules
from relayd_sync.files.store import FileStore


class StoredFile(msgspec.Struct, frozen=True):
    """This is a file on this node's disk, or the start of one."""

    sha256: bytes
    size: int
    stored_s: float
    is_whole: bool


def stored_files(node: Node) -> list[StoredFile]:
    """The oldest comes first."""
    store = FileStore(node.home.files)
    whole = store.whole_files()
    found: dict[bytes, os.stat_result] = store.partial_files() | whole
    files = (StoredFile(key, s.st_size, s.st_mtime, key in whole) for key, s in found.items())
    return sorted(files, key=lambda each: each.stored_s)


def undelivered(node: Node) -> dict[bytes, set[bytes]]:
    """For each file, the members that it was sent to and that have not confirmed it."""
    waiting, is_member = defaultdict(set), roster_rules().is_member
    for sha256, key, team in node.db.rows("SELECT sha256, node, team FROM attachment_targets"):
        if is_member(node, team, key) and is_member(node, team, node.me):
            waiting[sha256].add(key)
    return dict(waiting)


def is_in_use(node: Node, sha256: bytes) -> bool:
    """Whether something unfinished names it, such as unread mail or an open task."""
    conditions = " OR ".join(f"EXISTS ({load_registered(each)})" for each in FILES_IN_USE)
    query = f"SELECT 1 FROM attachments a WHERE sha256 = ?1 AND ({conditions}) AND ?2 NOT NULL"
    return bool(node.db.value(query, sha256, node.me))


def is_named(node: Node, sha256: bytes) -> bool:
    return bool(node.db.value("SELECT 1 FROM attachments WHERE sha256 = ?", sha256))


def is_own(node: Node, sha256: bytes) -> bool:
    """Whether this node sent or was sent the file, and did not only carry or fetch it."""
    return bool(
        node.db.value(
            "SELECT 1 FROM attachments WHERE sha256 = ?1 AND author = ?2"
            " UNION ALL SELECT 1 FROM file_holders WHERE sha256 = ?1 AND node = ?2"
            " AND is_recipient",
            *(sha256, node.me),
        )
    )

"""This module says how much room files take, which are on their way, and which are held back."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress

from relayd.common.text import one_line, pluralize
from relayd.files.attachments import Attachment
from relayd.files.demands import demands
from relayd.files.quota import HOW_TO_MAKE_ROOM
from relayd.files.retention import stored_files, undelivered
from relayd.files.settings import file_settings, parse_size
from relayd.files.states import describe
from relayd.status.model import FileStatus, Problem
from relayd.store.node import Node
from relayd.teams.known_nodes import known_nodes
from relayd_auth.errors import BadInput
from relayd_sync.files.reference import FileRef
from relayd_sync.files.report import FileDelay, read_file_delays
from relayd_sync.files.store import FileStore

_MOST_LISTED = 20


def file_status(node: Node) -> FileStatus:
    stored, waiting, names = stored_files(node), undelivered(node), known_nodes(node)
    whole = {each.sha256 for each in stored if each.is_whole}
    begun = {each.sha256 for each in stored}
    coming = sorted(_awaited(node, waiting) - whole, key=lambda each: (each not in begun, each))
    shown = FileStatus(count=len(whole), size=sum(each.size for each in stored))
    with suppress(BadInput):  # It is among the problems.
        shown.quota = parse_size(file_settings(node.home).quota)
    shown.coming_count = len(coming)
    shown.coming = [describe(node, _attachment(node, each)) for each in coming[:_MOST_LISTED]]
    for sha256 in whole & waiting.keys():
        for name in sorted(names.get(key, key.hex()) for key in waiting[sha256] - {node.me}):
            shown.undelivered[name] = shown.undelivered.get(name, 0) + 1
    return shown


def _awaited(node: Node, waiting: dict[bytes, set[bytes]]) -> set[bytes]:
    sent_here = {sha256 for sha256, keys in waiting.items() if node.me in keys}
    return sent_here | {file.sha256 for _, file in demands(node)}


def _attachment(node: Node, sha256: bytes) -> Attachment:
    query = "SELECT name, size, chunks_hash FROM attachments WHERE sha256 = ? LIMIT 1"
    ((name, size, chunks_hash),) = node.db.rows(query, sha256)
    return Attachment(name, FileRef(sha256, size, chunks_hash))


def _count_lost(node: Node) -> int:
    """Count the undelivered files that only this node could give, and that it no longer has."""
    sent = node.db.column(
        "SELECT DISTINCT sha256 FROM attachment_targets CROSS JOIN attachments a"
        " USING (sha256, pos) WHERE author = ? AND NOT EXISTS"
        " (SELECT 1 FROM file_holders h WHERE h.sha256 = a.sha256 AND h.team = a.team)",
        node.me,
    )
    store = FileStore(node.home.files)
    absent = {sha256 for sha256 in sent if not store.has(sha256)}
    return len(absent & undelivered(node).keys()) if absent else 0


def file_problems(node: Node) -> Iterator[Problem]:
    """They name no file, since a machine's problems go to all of its teams."""
    try:
        file_settings(node.home)
    except BadInput as error:
        if "[files]" in error.cause:  # The rest of config.toml is checked elsewhere.
            yield Problem(f"{error.cause} Until then no file is taken.", error.next_step)
        return
    if lost := _count_lost(node):
        yield Problem(
            f"Cannot deliver {pluralize(lost, 'file')}: the only copy was damaged or deleted.",
            "`relayd file list` shows them as gone. Attach each again, or erase its message.",
        )
    delays = {k: v for k, v in read_file_delays(node.home.file_report).items() if v.needs_person}
    if not delays:
        return
    waiting, names = undelivered(node), known_nodes(node)
    causes: dict[bytes | None, list[FileDelay]] = defaultdict(list)
    # With the daemon down, the report may be older than the store.
    for sha256 in sorted(delays.keys() & (waiting.keys() | _awaited(node, waiting))):
        causes[delays[sha256].node].append(delays[sha256])
    for key, found in causes.items():
        name = names.get(key or b"", "another node")
        reason = one_line(found[0].text.replace("{node}", name)).removesuffix(".")
        fix = f"Put that right on {name}." if key else HOW_TO_MAKE_ROOM
        yield Problem(
            f"Holding back {pluralize(len(found), 'file')}: {reason}. Mail goes on.",
            f"{fix} Files then move by themselves.",
        )

"""This module says whether an attachment's bytes are on this node, and if not, why."""

from relayd.files.attachments import Attachment
from relayd.files.demands import is_demanded
from relayd.files.model import AttachmentInfo
from relayd.files.retention import is_own
from relayd.store.node import Node
from relayd.teams.known_nodes import known_nodes
from relayd_sync.files.report import read_file_delays
from relayd_sync.files.store import FileStore


def describe(node: Node, attachment: Attachment) -> AttachmentInfo:
    file, store = attachment.file, FileStore(node.home.files)
    info = AttachmentInfo(attachment.name, file.size, file.sha256.hex(), "here")
    if store.has(file.sha256):
        return info
    is_asked_for = is_demanded(node, file.sha256)
    if not is_asked_for and _was_here(node, file.sha256):
        info.state, info.reason = "gone", "This node no longer keeps it."
        return info
    info.state, info.received = "coming", store.held_bytes(file)
    query = "SELECT 1 FROM attachment_targets WHERE sha256 = ? AND node = ?"
    if delay := read_file_delays(node.home.file_report).get(file.sha256):
        name = known_nodes(node).get(delay.node or b"", "another node")
        info.reason = delay.text.replace("{node}", name)
    elif not (is_asked_for or node.db.value(query, file.sha256, node.me)):
        info.reason = "It is fetched when you ask for it."
    return info


def _was_here(node: Node, sha256: bytes) -> bool:
    """One that has been sent to this node again is coming."""
    query = "SELECT 1 FROM attachment_targets WHERE sha256 = ? AND node = ?"
    if node.db.value(query, sha256, node.me):
        return False
    query = "SELECT 1 FROM file_holders WHERE sha256 = ? AND node = ?"
    return is_own(node, sha256) or bool(node.db.value(query, sha256, node.me))

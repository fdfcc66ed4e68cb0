"""This module finds the other events in which relayd has repeated an event's text.

It needs only the stub, so each node can find its own once the text has gone.
"""

from relayd.common.names import short_id
from relayd.mail.messages import part_key, parts_of
from relayd.seats.manage import RELAYD
from relayd.store.node import Node
from relayd.tasks.leads import news_key
from relayd.tasks.tables import decode_step


def copies_of(node: Node, event: bytes) -> list[bytes]:
    """Some of them may be erased already."""
    query = "SELECT pos, team FROM events JOIN messages USING (pos) WHERE id = ?"
    if message := node.db.row(query, event):
        parts = _parts(node, event)
        found = [*parts, *(each for part in parts for each in _expiry_reports(node, part))]
        found += _imports(node, *message)
    else:
        found = _copies_of_step(node, event)
    return [each for each in dict.fromkeys(found) if each != event]


def _parts(node: Node, message: bytes) -> list[bytes]:
    """Any part leads to all of them."""
    query = "SELECT id FROM events JOIN messages USING (pos) WHERE id = unhex(substr(?, -64))"
    key = node.db.value(
        "SELECT send_key FROM events JOIN messages USING (pos) WHERE id = ?", message
    )
    first = node.db.value(query, key)
    if first and key == part_key(first):
        parts = [part.id for part in parts_of(node, first)]
        if message in parts:
            return parts
    return [part.id for part in parts_of(node, message)]


def _expiry_reports(node: Node, message: bytes) -> list[bytes]:
    """Such a report quotes the subject, which is often the body's first line."""
    query = (
        "SELECT pos, team FROM events JOIN deliveries USING (pos) WHERE id = ? AND expiry_reported"
    )
    if not (expired := node.db.row(query, message)):
        return []
    return node.db.column(
        "SELECT id FROM messages CROSS JOIN events USING (pos) WHERE pos > ? AND +team = ?"
        " AND sender = ? AND send_key IS NULL AND instr(raw, ?)",
        *(*expired, RELAYD, f"\n- {short_id(message)} to ".encode()),
    )


def _imports(node: Node, pos: int, team: bytes) -> list[bytes]:
    return node.db.column(
        "SELECT id FROM messages JOIN events USING (pos) WHERE team = ?2"
        " AND import_key = (SELECT import_key FROM messages WHERE pos = ?1)",
        *(pos, team),
    )


def _copies_of_step(node: Node, event: bytes) -> list[bytes]:
    """The mail that told the task's leads, and a handover that was said again for format 1."""
    if not (row := node.db.row("SELECT team, task, step FROM task_steps WHERE id = ?", event)):
        return []
    team, task, step = row[0], row[1], decode_step(row[2])
    found = node.db.column(
        "SELECT id FROM messages INDEXED BY messages_by_key CROSS JOIN events USING (pos)"
        " WHERE send_key BETWEEN ?1 AND ?1 || '~' AND sender = ? AND team = ?",
        *(f"lead {news_key(step)} ", RELAYD, team),
    )
    if step.change.handover:
        query = "SELECT step FROM task_steps WHERE task = ? AND depth > ? AND NOT is_note"
        later = map(decode_step, node.db.column(query, task, step.depth))
        found += [each.id for each in later if each.change.restates and each.change.handover]
    return found

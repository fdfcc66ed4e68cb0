"""This module warns of a credential in what was just written to a task."""

import msgspec

from relayd.common.credentials import credential_warnings
from relayd.store.node import Node
from relayd.tasks.tables import load_step


def warnings_of_new_step(node: Node) -> list[str]:
    """Call this in the transaction that recorded it. Only notes and handovers can be erased."""
    step = load_step(node, node.db.value("SELECT id FROM task_steps ORDER BY pos DESC LIMIT 1"))
    change = step.change
    erasable = credential_warnings(step.id, change.note, *_texts(change.handover))
    return erasable or credential_warnings(None, *_texts(change.fields))


def _texts(part: msgspec.Struct | None) -> list[str]:
    values = msgspec.structs.astuple(part) if part else ()
    flat = (each for value in values for each in (value if isinstance(value, tuple) else [value]))
    return [each for each in flat if isinstance(each, str)]

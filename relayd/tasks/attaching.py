"""This module attaches files to a task's steps, and finds them again by the task's id."""

from collections.abc import Sequence
from typing import Any

from relayd.common.limits import MAX_RECIPIENTS
from relayd.common.names import id_range
from relayd.files.attachments import Attachment, attachments_of, format1_note
from relayd.files.operations import FoundFiles
from relayd.files.uploads import attachments_from
from relayd.seats.caller import Actor
from relayd.store.node import Node
from relayd.tasks.audiences import seats_named_in
from relayd.tasks.model import MAX_TEXT
from relayd.tasks.tables import load_step, load_task
from relayd_auth.errors import TooLarge


def note_with_files(
    actor: Actor, task: bytes, text: str, uploads: Sequence[str], *, for_anyone: bool = False
) -> dict[str, Any]:
    """The parts of a change that hold its note and its files."""
    if not (attachments := attachments_from(actor.node, uploads)):
        return {"note": text}
    if len(note := text + format1_note(attachments)) > MAX_TEXT:
        raise TooLarge(
            f"The note and the names of its files pass {MAX_TEXT:,} characters.",
            "Shorten the note, or attach fewer files.",
        )
    nodes = actor.team.members.keys() if for_anyone else _nodes_involved(actor, task)
    to = sorted(nodes & actor.team.members.keys() - {actor.node.me})[:MAX_RECIPIENTS]
    return {"note": note, "attachments": attachments, "files_to": tuple(to)}


def _nodes_involved(actor: Actor, task_id: bytes) -> set[bytes]:
    """Those of the task's author, its holder and its assignee."""
    task = load_task(actor.node, task_id)
    steps = (load_step(actor.node, task_id), task.holder or task.moved)
    assignees = seats_named_in(actor.seats, task.fields.audience or "")
    return {step.node for step in steps} | {seat.node for seat in assignees}


def files_of_tasks(node: Node, prefix: str, team: bytes | None) -> list[FoundFiles]:
    """For each task whose id starts so, the latest file of each name."""
    found: dict[tuple[bytes, bytes], dict[str, Attachment]] = {}
    for task, its_team, pos in node.db.rows(
        "SELECT DISTINCT task, s.team, pos FROM task_steps s CROSS JOIN attachments USING (pos)"
        " WHERE task BETWEEN ?1 AND ?2 AND (?3 IS NULL OR s.team = ?3) ORDER BY task, depth, id",
        *(*id_range(prefix, "task"), team),
    ):
        named = found.setdefault((task, its_team), {})
        named |= {each.name.casefold(): each for each in attachments_of(node, pos)}
    return [FoundFiles(key[1], list(named.values())) for key, named in found.items()]

"""This module adds tasks, and changes what they say."""

import posixpath
from collections.abc import Sequence
from typing import Any

import msgspec

from relayd.common.names import short_id
from relayd.common.next_steps import REMOVE_DEPENDENCY
from relayd.common.text import one_line, require_text
from relayd.seats.caller import Actor
from relayd.seats.directory import Seat, Seats
from relayd.seats.manage import EVERYONE, RELAYD
from relayd.store.node import Node
from relayd.tasks.attaching import note_with_files
from relayd.tasks.audiences import audience_for
from relayd.tasks.dependencies import closes_cycle
from relayd.tasks.events import TaskChanged
from relayd.tasks.fold import TaskChange
from relayd.tasks.leads import TOLD_MOVES, tell_of_move
from relayd.tasks.model import MAX_ITEMS, MAX_TEXT, MAX_TITLE, TaskFields
from relayd.tasks.requests import Edit
from relayd.tasks.step_warnings import warnings_of_new_step
from relayd.tasks.tables import load_step, load_task
from relayd.tasks.views import Detail, describe, locate
from relayd_auth.errors import BadInput


def record_change(actor: Actor, task: bytes | None, **parts: Any) -> bytes:
    """Store one change, based on all that this node holds of the task. Return the task's id."""
    node = actor.node
    with node.transaction():
        actor.team.require_membership()
        basis = _basis(node, task) if task else ()
        require_text(parts.get("note", ""), "note", characters=MAX_TEXT)
        move = parts.get("move")
        if (move == "claim" or move in TOLD_MOVES) and actor.seat.name != RELAYD:
            parts |= {"tells": True, "spawner": _spawner(actor)}
        change = TaskChange(by=actor.seat.name, basis=basis, **parts)
        try:
            msgspec.msgpack.decode(msgspec.msgpack.encode(change), type=TaskChange)
        except ValueError as error:
            raise BadInput(
                f"That cannot be stored: {error}.", "Shorten it, and give UTF-8 text."
            ) from None
        entry = node.record(actor.team.id, TaskChanged(change, task))
        if task and change.tells and move in TOLD_MOVES:
            tell_of_move(actor.seats, task, load_step(node, entry.id))
        return task or entry.id


def _spawner(actor: Actor) -> tuple[str, bytes] | None:
    name, _, key = ((actor.binding and actor.binding.spawned_by) or "").rpartition("@")
    return (name, bytes.fromhex(key)) if name else None


def _basis(node: Node, task: bytes) -> tuple[bytes, ...]:
    """The move in force is named too, in case a removal voids the steps that lead to it."""
    heads = node.db.column(
        "SELECT id FROM task_heads h CROSS JOIN task_steps USING (id) WHERE h.task = ?"
        " ORDER BY depth DESC, id LIMIT ?",
        *(task, MAX_ITEMS - 1),
    )
    return tuple(dict.fromkeys((*heads, load_task(node, task).moved.id)))


def system_actor(seats: Seats) -> Actor:
    """It acts under the name that no seat can have."""
    return Actor(seats, Seat(RELAYD, seats.team.node.me, b"", False, (), None, RELAYD))


def _fields(actor: Actor, edit: Edit) -> TaskFields:
    require_text(edit.title or "", "title", characters=MAX_TITLE)
    require_text(edit.description or "", "description", characters=MAX_TEXT)
    require_text(edit.acceptance or "", "acceptance note", characters=MAX_TEXT)
    if edit.title is not None and not one_line(edit.title):
        raise BadInput("The title is empty.", "Say in a few words what is to be done.")
    scope = edit.scope and [posixpath.normpath(path.strip()) for path in edit.scope if path.strip()]
    return msgspec.structs.replace(
        audience_for(actor.seats, edit.assignee, edit.tag),
        title=edit.title and one_line(edit.title),
        description=edit.description,
        acceptance=edit.acceptance,
        scope=None if scope is None else tuple(dict.fromkeys(scope)),
        priority=edit.priority,
    )


def _ids(actor: Actor, prefixes: list[str]) -> tuple[bytes, ...]:
    return tuple(dict.fromkeys(locate(actor.node, each, actor.team.id)[0] for each in prefixes))


def describe_changed(actor: Actor, task: bytes, last: int) -> Detail:
    shown = describe(actor.seats, task, last)
    shown.warnings += warnings_of_new_step(actor.node)
    return shown


def _with_tag_warning(actor: Actor, task: bytes, last: int = 0) -> Detail:
    shown = describe_changed(actor, task, last)
    if shown.tag not in (None, EVERYONE, *(tag for seat in actor.seats.open for tag in seat.tags)):
        shown.warnings.append(f"No seat has the tag @{shown.tag}, so `task next` skips it.")
    return shown


def add(actor: Actor, edit: Edit, *, backlog: bool = False) -> Detail:
    with actor.node.transaction():
        fields = _fields(actor, msgspec.structs.replace(edit, title=edit.title or ""))
        task = record_change(
            actor,
            None,
            fields=fields,
            after=_ids(actor, edit.after),
            move="shelve" if backlog else None,
        )
        return _with_tag_warning(actor, task)


def change(actor: Actor, prefix: str, edit: Edit, note: str = "", last: int = 0) -> Detail:
    if not note and all(
        getattr(edit, name) == getattr(Edit(), name) for name in Edit.__struct_fields__
    ):
        raise BadInput("There is nothing to change.", "Give a field, such as the title.")
    with actor.node.transaction():
        (task,), after = _ids(actor, [prefix]), _ids(actor, edit.after)
        for dependency in after:
            if closes_cycle(actor.node, task, dependency):
                raise BadInput(
                    f"That makes a cycle: {short_id(dependency)} needs {short_id(task)} first.",
                    ("Leave that one out, or remove the other with ", REMOVE_DEPENDENCY, "."),
                )
        record_change(
            actor,
            task,
            fields=_fields(actor, edit),
            after=after,
            note=note,
            not_after=_ids(actor, edit.not_after),
        )
        return _with_tag_warning(actor, task, last)


def note(actor: Actor, prefix: str, text: str, last: int = 0, attach: Sequence[str] = ()) -> Detail:
    if not (text.strip() or attach):
        raise BadInput("The note is empty.", "Say what has been done.")
    with actor.node.transaction():
        (task,) = _ids(actor, [prefix])
        require_text(text, "note", characters=MAX_TEXT)
        record_change(actor, task, **note_with_files(actor, task, text, attach))
        return describe_changed(actor, task, last)

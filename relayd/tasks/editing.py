"""Adding tasks and changing what they say."""

import posixpath
from typing import Annotated, Any

import msgspec

from relayd import stated
from relayd.names import short_id
from relayd.node import Node
from relayd.seats.caller import Actor, Caller, identify, is_agent, team_of
from relayd.seats.directory import Seat, Seats
from relayd.seats.manage import EVERYONE, RELAYD, parse_tag
from relayd.tasks.events import Changed, edges_of, load_task
from relayd.tasks.folding import Change, closes_cycle
from relayd.tasks.model import MAX_ITEMS, MAX_TEXT, MAX_TITLE, Fields, Priority
from relayd.tasks.views import Detail, describe, locate
from relayd.text import one_line, require_text
from relayd_auth.errors import BadInput

Title = Annotated[str, stated.characters(MAX_TITLE, least=1)]
Prose = Annotated[str, stated.characters(MAX_TEXT)]
Several = Annotated[list[str], stated.items(MAX_ITEMS)]


class Edit(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    """What is left out stays as it is. An empty assignee or tag clears it."""

    title: Title | None = None
    description: Prose | None = None
    acceptance: Prose | None = None
    scope: Several | None = None
    priority: Priority | None = None
    assignee: str | None = None
    tag: str | None = None
    after: Several = []
    not_after: Several = []


def record(actor: Actor, task: bytes | None, **parts: Any) -> bytes:
    """Store one change, based on all that this node holds of the task. Return the task's id."""
    node = actor.node
    with node.transaction():
        actor.team.require_membership()
        basis = load_task(node, task).heads[-MAX_ITEMS:] if task else ()
        require_text(parts.get("note", ""), "note", characters=MAX_TEXT)
        change = Change(by=actor.seat.name, basis=basis, **parts)
        try:
            msgspec.msgpack.decode(msgspec.msgpack.encode(change), type=Change)
        except ValueError as error:
            raise BadInput(
                f"That cannot be stored: {error}.", "Shorten it, and give UTF-8 text."
            ) from None
        entry = node.record(actor.team.id, Changed(change, task))
        return task or entry.id


def audience_for(actor: Actor, assignee: str | None, tag: str | None) -> str | None:
    if assignee and tag:
        raise BadInput("A task has an assignee or a tag, not both.", "Give one of the two.")
    if tag or (assignee and assignee[0] in "@#"):
        return f"@{parse_tag(tag or assignee or '')}"
    if assignee:
        return actor.seats.find(assignee).name.removesuffix("@")
    return None if assignee is None and tag is None else ""


def _fields(actor: Actor, edit: Edit) -> Fields:
    require_text(edit.title or "", "title", characters=MAX_TITLE)
    require_text(edit.description or "", "description", characters=MAX_TEXT)
    require_text(edit.acceptance or "", "acceptance note", characters=MAX_TEXT)
    if edit.title is not None and not one_line(edit.title):
        raise BadInput("The title is empty.", "Say in a few words what is to be done.")
    scope = edit.scope and [posixpath.normpath(path.strip()) for path in edit.scope if path.strip()]
    return Fields(
        title=edit.title and one_line(edit.title),
        description=edit.description,
        acceptance=edit.acceptance,
        scope=None if scope is None else tuple(dict.fromkeys(scope)),
        priority=edit.priority,
        audience=audience_for(actor, edit.assignee, edit.tag),
    )


def _ids(actor: Actor, prefixes: list[str]) -> tuple[bytes, ...]:
    return tuple(dict.fromkeys(locate(actor.node, each, actor.team.id)[0] for each in prefixes))


def adder(node: Node, caller: Caller) -> Actor:
    """A script with no seat adds under the name that no seat can have, and is shown as a script."""
    if caller.seat or caller.has_terminal or is_agent(node, caller):
        return identify(node, caller)
    return Actor(Seats(team_of(node, caller)), Seat(RELAYD, node.me, b"", False, (), None))


def _described(actor: Actor, task: bytes) -> Detail:
    shown = describe(actor.seats, task)
    if shown.tag not in (None, EVERYONE, *(tag for seat in actor.seats.open for tag in seat.tags)):
        shown.warnings.append(f"No seat has the tag @{shown.tag}, so `task next` passes it over.")
    return shown


def add(actor: Actor, edit: Edit, *, backlog: bool = False) -> Detail:
    with actor.node.transaction():
        fields = _fields(actor, msgspec.structs.replace(edit, title=edit.title or ""))
        task = record(
            actor,
            None,
            fields=fields,
            after=_ids(actor, edit.after),
            move="shelve" if backlog else None,
        )
        return _described(actor, task)


def change(actor: Actor, prefix: str, edit: Edit, note: str = "") -> Detail:
    if not note and all(
        getattr(edit, name) == getattr(Edit(), name) for name in Edit.__struct_fields__
    ):
        raise BadInput("There is nothing to change.", "Give a field, such as the title.")
    with actor.node.transaction():
        (task,), after = _ids(actor, [prefix]), _ids(actor, edit.after)
        edges = edges_of(actor.node, actor.team.id) if after else {}
        for dependency in after:
            if closes_cycle(edges, task, dependency):
                raise BadInput(
                    f"That makes a cycle: {short_id(dependency)} needs {short_id(task)} first.",
                    "Leave that dependency out, or remove the other with --not-after.",
                )
        record(
            actor,
            task,
            fields=_fields(actor, edit),
            after=after,
            note=note,
            not_after=_ids(actor, edit.not_after),
        )
        return _described(actor, task)


def note(actor: Actor, prefix: str, text: str) -> Detail:
    if not text.strip():
        raise BadInput("The note is empty.", "Say what has been done.")
    with actor.node.transaction():
        return describe(actor.seats, record(actor, _ids(actor, [prefix])[0], note=text))

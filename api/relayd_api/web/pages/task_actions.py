"""These actions take the forms that add, edit and move tasks."""

from collections.abc import Callable
from contextlib import nullcontext
from typing import Literal

import msgspec
from msgspec.structs import replace

from relayd.store.node import Node
from relayd.tasks import claims, operations, views
from relayd.tasks.model import DEFAULT_PRIORITY, Handover, PlainMove, Priority
from relayd.tasks.own_node import in_thread
from relayd.tasks.requests import Edit, MoveRequest, NoteRequest
from relayd_api.web.page_request import PageRequest
from relayd_api.web.page_types import FormAction, FormResult
from relayd_api.web.render import url
from relayd_auth.errors import BadInput


class TaskForm(msgspec.Struct):
    title: str = ""
    description: str = ""
    acceptance: str = ""
    scope: str = ""  # a path on each line
    assignee: str = ""
    priority: Priority = DEFAULT_PRIORITY

    @classmethod
    def of(cls, task: views.Detail) -> "TaskForm":
        """Its line ends are those that a browser gives back."""
        texts = (task.description, task.acceptance, "\n".join(task.scope))
        description, acceptance, scope = (
            t.replace("\r\n", "\n").replace("\r", "\n") for t in texts
        )
        meant = task.assignee or (f"@{task.tag}" if task.tag else "")
        return cls(task.title, description, acceptance, scope, meant, task.priority)

    def as_json(self) -> str:
        return msgspec.json.encode(self).decode()

    def changes_from(self, before: "TaskForm") -> Edit:
        given = msgspec.structs.asdict(self) | {"assignee": self.assignee.strip()}
        changed = {name: value for name, value in given.items() if value != getattr(before, name)}
        return replace(
            Edit(), **changed | ({"scope": _lines(self.scope)} if "scope" in changed else {})
        )


class AddingForm(msgspec.Struct):
    backlog: bool = False


class EditingForm(msgspec.Struct):
    before: str  # the JSON of the `TaskForm` as the page first showed it


class DependencyForm(msgspec.Struct):
    after: str = ""
    not_after: str = ""

    def applied_to(self, edit: Edit) -> Edit:
        after, not_after = (ids.replace(",", " ").split() for ids in (self.after, self.not_after))
        return replace(edit, after=after, not_after=not_after)


class TaskActionForm(msgspec.Struct):
    move: PlainMove | Literal["claim", "note"]
    note: str = ""
    attach: list[str] = []


class HandoverForm(msgspec.Struct):
    state: str = ""
    next_action: str = ""
    verified: str = ""
    files: str = ""
    decisions: str = ""
    questions: str = ""
    branch: str | None = None
    commit: str | None = None
    to: str | None = None
    attach: list[str] = []


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]


def _warnings(task: views.Detail) -> str:
    """A provisional claim has a live badge, whereas a notice would outlast it."""
    return " ".join(each for each in task.warnings if not each.startswith(claims.PROVISIONAL))


async def _save(call: PageRequest, job: Callable[[Node], views.Detail]) -> FormResult:
    return FormResult(_warnings(await in_thread(call.runtime.home, job)) or "Saved.")


async def add(call: PageRequest) -> FormResult:
    new = call.form(DependencyForm).applied_to(call.form(TaskForm).changes_from(TaskForm()))
    backlog = call.form(AddingForm).backlog
    task = await call.store.write(
        lambda node: operations.add(node, call.caller(), new, backlog=backlog)
    )
    return FormResult(" ".join(["Added.", *task.warnings]))


async def edit(call: PageRequest) -> FormResult:
    """Only what the person changed is stored, so that another's edit meanwhile stands."""
    try:
        before = msgspec.json.decode(call.form(EditingForm).before, type=TaskForm)
    except msgspec.DecodeError:
        raise BadInput("That form is damaged.", "Reload the page.") from None
    form, task = call.form(TaskForm), call.path["id"]
    changes = form.changes_from(before)
    if changes != Edit():
        saved = await call.store.write(
            lambda node: operations.edit(node, call.caller(), task, changes, last=1)
        )
        if saved.warnings:
            return FormResult(" ".join(["Saved.", *saved.warnings]), data=form.as_json())
    return FormResult(go=url("tasks", call.path["team"], task))


async def depend(call: PageRequest) -> FormResult:
    changes, task = call.form(DependencyForm).applied_to(Edit()), call.path["id"]
    return await _save(
        call, lambda node: operations.edit(node, call.caller(), task, changes, last=1)
    )


async def change(call: PageRequest) -> FormResult:
    asked, task = call.form(TaskActionForm), call.path["id"]

    def job(node: Node) -> views.Detail:
        caller, note = call.caller(), NoteRequest(text=asked.note, attach=asked.attach)
        if asked.move == "note":
            return operations.note(node, caller, task, note, last=1)
        has_note = asked.attach or (asked.move == "claim" and asked.note.strip())
        # A move alone may run Git, for which the store is not kept locked.
        with node.transaction() if has_note else nullcontext():
            if has_note:
                text = asked.note if asked.move == "claim" else ""  # a move keeps its own reason
                operations.note(node, caller, task, replace(note, text=text), last=1)
            if asked.move == "claim":
                return claims.claim(call.actor(node), task)
            move = MoveRequest(move=asked.move, note=asked.note)
            return operations.move(node, caller, task, move, last=1)

    return await _save(call, job)


async def claim_next(call: PageRequest) -> FormResult:
    task = await call.store.write(lambda node: claims.claim_next(call.actor(node)))
    if warnings := _warnings(task):
        return FormResult(f"Claimed {task.id[:12]}. {warnings}")
    return FormResult(go=url("tasks", task.team, task.id[:12]))


async def hand_over(call: PageRequest) -> FormResult:
    form, task = call.form(HandoverForm), call.path["id"]
    record = Handover(
        state=form.state,
        next_action=form.next_action,
        verified=form.verified,
        files=tuple(_lines(form.files)),
        decisions=tuple(_lines(form.decisions)),
        questions=tuple(_lines(form.questions)),
        branch=form.branch,
        commit=form.commit,
    )
    return await _save(
        call,
        lambda node: operations.hand_over(
            node, call.caller(), task, record, form.to, 1, form.attach
        ),
    )


ACTIONS = [
    FormAction("/tasks/{team}", add),
    FormAction("/tasks/{team}/next", claim_next),
    FormAction("/tasks/{team}/{id}", change),
    FormAction("/tasks/{team}/{id}/edit", edit),
    FormAction("/tasks/{team}/{id}/after", depend),
    FormAction("/tasks/{team}/{id}/handover", hand_over),
]

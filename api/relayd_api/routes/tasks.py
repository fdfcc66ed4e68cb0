"""Tasks and handovers."""

from collections.abc import Awaitable, Callable
from typing import Annotated, get_args

import msgspec
from msgspec import Meta
from starlette.responses import Response

from relayd.node import Node
from relayd.seats.directory import Seats
from relayd.tasks import claims, editing, views
from relayd.tasks.editing import Edit
from relayd.tasks.handovers import NewHandover
from relayd.tasks.model import PlainMove, State
from relayd.tasks.taking import take
from relayd.tasks.views import Detail, Summary
from relayd_api.calls import Call, Operation, answer, route
from relayd_api.routes.messages import Limit


class TaskQuery(msgspec.Struct, forbid_unknown_fields=True):
    state: State | None = None
    limit: Limit = 100
    skip: Annotated[int, Meta(ge=0, le=2**53)] = 0


class TaskEdit(Edit, kw_only=True):
    seat: str | None = None


class NewTask(TaskEdit, kw_only=True):
    title: editing.Title
    backlog: bool = False


class BySeat(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    seat: str | None = None


class TaskClaim(BySeat, kw_only=True):
    confirm: bool = False
    timeout: Annotated[float, Meta(ge=0, le=3600)] = claims.CONFIRM_S


class TaskNote(BySeat, kw_only=True):
    text: editing.Prose


class TaskMove(BySeat, kw_only=True):
    move: PlainMove
    note: editing.Prose = ""


class TaskHandover(BySeat, kw_only=True):
    handover: NewHandover
    to: str | None = None


async def list_tasks(call: Call) -> Response:
    asked = call.query(TaskQuery)
    states = [asked.state] if asked.state else get_args(State)
    return await call.store.read(
        lambda node: answer(
            views.list_tasks(Seats(call.team(node)), states, asked.limit, asked.skip)
        )
    )


async def get_task(call: Call) -> Response:
    return await call.store.read(lambda n: answer(views.get(Seats(call.team(n)), call.path["id"])))


async def _write(call: Call, job: Callable[[Node], Detail], status: int = 200) -> Response:
    return answer(await call.store.write(job), status)


async def add_task(call: Call) -> Response:
    new = call.body(NewTask)
    return await _write(
        call, lambda node: editing.add(call.actor(node, new.seat), new, backlog=new.backlog), 201
    )


async def edit_task(call: Call) -> Response:
    edit, task = call.body(TaskEdit), call.path["id"]
    return await _write(call, lambda node: editing.change(call.actor(node, edit.seat), task, edit))


async def note_task(call: Call) -> Response:
    new, task = call.body(TaskNote), call.path["id"]
    return await _write(call, lambda node: editing.note(call.actor(node, new.seat), task, new.text))


async def move_task(call: Call) -> Response:
    asked, task = call.body(TaskMove), call.path["id"]
    return await _write(
        call, lambda node: claims.move(call.actor(node, asked.seat), task, asked.move, asked.note)
    )


async def hand_over_task(call: Call) -> Response:
    new, task = call.body(TaskHandover), call.path["id"]
    return await _write(
        call, lambda node: claims.hand_over(call.actor(node, new.seat), task, new.handover, new.to)
    )


async def _take(call: Call, task: str | None) -> Response:
    asked = call.body(TaskClaim)
    seconds = asked.timeout if asked.confirm else None
    return answer(await take(call.store, lambda node: call.actor(node, asked.seat), task, seconds))


async def claim_task(call: Call) -> Response:
    return await _take(call, call.path["id"])


async def claim_next_task(call: Call) -> Response:
    return await _take(call, None)


def _on_task(
    method: str,
    path: str,
    handler: Callable[[Call], Awaitable[Response]],
    summary: str,
    body: type[msgspec.Struct] | None = None,
    status: int = 200,
) -> Operation:
    path = f"/teams/{{team}}/{path}"
    return route(
        method, path, handler, summary, body=body, answer=Detail, statuses=(status,), keys=True
    )


ROUTES = [
    route(
        "GET",
        "/teams/{team}/tasks",
        list_tasks,
        "Tasks: open ones first, then by urgency and age",
        query=TaskQuery,
        answer=list[Summary],
        keys=True,
    ),
    _on_task("POST", "tasks", add_task, "Add a task", NewTask, 201),
    _on_task("POST", "next-task", claim_next_task, "Claim the best ready task, or 404", TaskClaim),
    _on_task("GET", "tasks/{id}", get_task, "A task, with its latest handover and history"),
    _on_task("PATCH", "tasks/{id}", edit_task, "Change what a task says", TaskEdit),
    _on_task("POST", "tasks/{id}/claim", claim_task, "Claim a task", TaskClaim),
    _on_task("POST", "tasks/{id}/note", note_task, "Note progress", TaskNote),
    _on_task("POST", "tasks/{id}/move", move_task, "Change a task's state", TaskMove),
    _on_task("POST", "tasks/{id}/handover", hand_over_task, "Hand a task over", TaskHandover),
]

"""These routes translate HTTP requests into task operations."""

import os
from collections.abc import Awaitable, Callable
from typing import Annotated, get_args

import msgspec
from msgspec import Meta
from starlette.responses import Response

from relayd.common.schema_types import Limit, Since, Uploads
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.tasks import operations, views
from relayd.tasks.claim_loop import take
from relayd.tasks.fetch import FetchedWork, fetch
from relayd.tasks.handovers import NewHandover
from relayd.tasks.model import State
from relayd.tasks.own_node import in_thread
from relayd.tasks.requests import (
    Backlog,
    ClaimRequest,
    Edit,
    MoveRequest,
    NoteRequest,
    TaskFetchRequest,
    Title,
)
from relayd.tasks.taking_up import with_work
from relayd.tasks.views import Detail, Summary
from relayd_api.calls import ApiCall, ApiRoute, json_response, route
from relayd_auth.errors import BadInput


class TaskQuery(msgspec.Struct, forbid_unknown_fields=True):
    state: State | None = None
    limit: Limit = 100
    skip: Annotated[int, Meta(ge=0, le=2**53)] = 0
    since: Since = None


class TaskEdit(Edit, kw_only=True):
    seat: str | None = None


class NewTask(TaskEdit, kw_only=True):
    title: Title
    backlog: Backlog = False


class TaskClaim(ClaimRequest, kw_only=True):
    seat: str | None = None


class TaskNote(NoteRequest, kw_only=True):
    seat: str | None = None


class TaskMove(MoveRequest, kw_only=True):
    seat: str | None = None


class TaskHandover(msgspec.Struct, kw_only=True, forbid_unknown_fields=True):
    seat: str | None = None
    handover: NewHandover
    to: str | None = None
    attach: Uploads = []


class TaskFetch(TaskFetchRequest, kw_only=True):
    folder: Annotated[str, Meta(description="The absolute path of a clone on this machine.")]


async def list_tasks(call: ApiCall) -> Response:
    asked = call.query(TaskQuery)
    states = [asked.state] if asked.state else get_args(State)
    return await call.store.read(
        lambda node: json_response(
            views.list_tasks(Seats(call.team(node)), states, asked.limit, asked.skip, asked.since)
        )
    )


async def get_task(call: ApiCall) -> Response:
    return await call.store.read(
        lambda n: json_response(views.get(Seats(call.team(n)), call.path["id"]))
    )


async def _write(call: ApiCall, job: Callable[[Node], Detail], status: int = 200) -> Response:
    return json_response(await call.store.write(job), status)


async def _with_git(call: ApiCall, work: Callable[[Node], Detail]) -> Response:
    return json_response(await in_thread(call.runtime.home, work))


async def add_task(call: ApiCall) -> Response:
    new = call.body(NewTask)
    return await _write(
        call,
        lambda node: operations.add(node, call.caller(node, new.seat), new, backlog=new.backlog),
        201,
    )


async def edit_task(call: ApiCall) -> Response:
    edit, task = call.body(TaskEdit), call.path["id"]
    return await _write(call, lambda n: operations.edit(n, call.caller(n, edit.seat), task, edit))


async def note_task(call: ApiCall) -> Response:
    new, task = call.body(TaskNote), call.path["id"]
    return await _write(call, lambda n: operations.note(n, call.caller(n, new.seat), task, new))


async def move_task(call: ApiCall) -> Response:
    asked, task = call.body(TaskMove), call.path["id"]
    return await _with_git(
        call, lambda n: operations.move(n, call.caller(n, asked.seat), task, asked)
    )


async def hand_over_task(call: ApiCall) -> Response:
    new, task = call.body(TaskHandover), call.path["id"]
    return await _with_git(
        call,
        lambda n: operations.hand_over(
            n, call.caller(n, new.seat), task, new.handover, new.to, attach=new.attach
        ),
    )


async def fetch_task(call: ApiCall) -> Response:
    asked, task = call.body(TaskFetch), call.path["id"]
    if not os.path.isabs(asked.folder) or not os.path.isdir(asked.folder):
        raise BadInput(f"{asked.folder!r} is not the absolute path of a folder.", "Name a clone.")
    caller = msgspec.structs.replace(await call.store.read(call.caller), cwd=asked.folder)
    return json_response(
        await in_thread(call.runtime.home, lambda node: fetch(node, caller, task, asked))
    )


async def _take(call: ApiCall, task: str | None) -> Response:
    asked = call.body(TaskClaim)
    claimed = await take(call.store, lambda node: call.actor(node, asked.seat), task, asked)
    return await _with_git(call, lambda n: with_work(call.actor(n, asked.seat), claimed, None))


async def claim_task(call: ApiCall) -> Response:
    return await _take(call, call.path["id"])


async def claim_next_task(call: ApiCall) -> Response:
    return await _take(call, None)


def _on_task(
    method: str,
    path: str,
    handler: Callable[[ApiCall], Awaitable[Response]],
    summary: str,
    body: type[msgspec.Struct] | None = None,
    status: int = 200,
) -> ApiRoute:
    path = f"/teams/{{team}}/{path}"
    return route(
        method, path, handler, summary, body=body, answer=Detail, statuses=(status,), keys=True
    )


ROUTES = [
    route(
        "POST",
        "/teams/{team}/tasks/{id}/fetch",
        fetch_task,
        "Make a branch of a task's latest commits, in a clone on this machine",
        body=TaskFetch,
        answer=FetchedWork,
    ),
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

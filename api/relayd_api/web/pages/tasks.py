"""These pages show the task board and single tasks, with their commits."""

from itertools import accumulate
from typing import get_args

import msgspec

from relayd.mail.messages import PAGE_BYTES
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.tasks import claims, views
from relayd.tasks.changes import ChangesCache
from relayd.tasks.model import State
from relayd.tasks.own_node import in_thread
from relayd.tasks.requests import FETCH_TIMEOUT_S
from relayd.tasks.work import Work, latest_work
from relayd.teams.directory import all_teams, find_team
from relayd_api.web.page_request import PageRequest
from relayd_api.web.page_types import FormAction, FormResult, TemplateContext, WebPage
from relayd_api.web.pages.task_actions import ACTIONS, TaskForm

_COLUMN_SIZE = 20
_PAGE_SIZE = 100
_HISTORY_SHOWN = 200
_SUGGESTED = 100
_CHANGES = ChangesCache()


class BoardQuery(msgspec.Struct):
    state: State | None = None
    skip: int = 0


def _suggestions(seats: Seats) -> TemplateContext:
    node = seats.team.node
    return {
        "meant": [
            *sorted(seat.label for seat in seats.holders.values()),
            *sorted({f"@{t}" for s in seats.open for t in s.tags}),
        ],
        "others": views.titles(node, views.open_ids(node, seats.team.id, _SUGGESTED)),
    }


async def board(call: PageRequest) -> TemplateContext:
    asked = call.query(BoardQuery)
    limit, skip = (_PAGE_SIZE, min(max(asked.skip, 0), 2**53)) if asked.state else (_COLUMN_SIZE, 0)

    def load(node: Node) -> TemplateContext:
        teams = all_teams(node)
        if not (name := call.path.get("team")) and not teams:
            return {"team": None}
        seats = Seats(find_team(node, name) if name else teams[0])
        with node.db.snapshot():
            counts = views.count_by_state(node, seats.team.id)
            columns = [
                (state, counts.get(state, 0), views.board_column(seats, state, limit, skip))
                for state in ([asked.state] if asked.state else get_args(State))
            ]
        waited_for = {each for *_, tasks in columns for task in tasks for each in task.waiting_on}
        return {
            "team": seats.team.name,
            "teams": [team.name for team in teams],
            "columns": columns,
            "form": TaskForm(),
            "titles": views.titles(node, waited_for),
        } | _suggestions(seats)

    context: TemplateContext = await call.store.read(load)
    return context | {"only": asked.state, "skip": skip}


def _fitting(history: list[views.Happening]) -> list[views.Happening]:
    """As many of the last steps as fit on a page, and at least one."""
    sizes = accumulate(len(msgspec.json.encode(step)) for step in reversed(history))
    return history[-max(sum(size <= PAGE_BYTES for size in sizes), 1) :]


def _work(node: Node, task: views.Detail) -> Work | None:
    """A base is where the work will start, and changes nothing."""
    work = latest_work(node, bytes.fromhex(task.id))
    return work if work and work.record.occasion != "base" else None


async def show(call: PageRequest) -> TemplateContext:
    def load(node: Node) -> TemplateContext:
        seats = Seats(call.team(node))
        task = views.get(seats, call.path["id"], _HISTORY_SHOWN)
        return {
            "task": task,
            "work": _work(node, task),
            "titles": views.titles(node, task.after),
            "moves": claims.possible_moves(node, task),
            "steps": _fitting(task.history),
        } | _suggestions(seats)

    context: TemplateContext = await call.store.read(load)
    context["others"].pop(context["task"].id, None)
    work, home = context["work"], call.runtime.home
    changes = work and await in_thread(home, lambda node: _CHANGES.look(node, work))
    return context | {"changes": changes}


async def edit_page(call: PageRequest) -> TemplateContext:
    def load(node: Node) -> TemplateContext:
        seats = Seats(call.team(node))
        task = views.get(seats, call.path["id"], 1)
        return {"task": task, "form": TaskForm.of(task)} | _suggestions(seats)

    context: TemplateContext = await call.store.read(load)
    return context


async def fetch_commits(call: PageRequest) -> FormResult:
    def job(node: Node) -> None:
        if work := _work(node, views.get(Seats(call.team(node)), call.path["id"], 1)):
            _CHANGES.fetch(node, work, FETCH_TIMEOUT_S)

    call.remark("Asking for the commits.")
    await in_thread(call.runtime.home, job)
    return FormResult("The commits are here.")


PAGES: list[WebPage | FormAction] = [
    WebPage("/tasks", "tasks.html", board, nav="Tasks"),
    WebPage("/tasks/{team}", "tasks.html", board, nav="Tasks"),
    WebPage("/tasks/{team}/{id}", "task.html", show, nav="Tasks"),
    WebPage("/tasks/{team}/{id}/edit", "task_edit.html", edit_page, nav="Tasks"),
    FormAction("/tasks/{team}/{id}/commits", fetch_commits),
    *ACTIONS,
]

"""The task board, and one task's page."""

from typing import Literal, get_args

import msgspec

from relayd.node import Node
from relayd.seats.directory import Seats
from relayd.tasks import claims, editing, views
from relayd.tasks.events import load_task
from relayd.tasks.model import MOVES_BY_HAND, TRANSITIONS, PlainMove, Priority, State
from relayd.teams.directory import all_teams, find_team
from relayd_api.web.table import Action, Context, Done, Page
from relayd_api.web.visit import Visit

_IN_A_COLUMN = 20
_ON_A_PAGE = 100
_HISTORY_SHOWN = 200


class Narrowed(msgspec.Struct):
    state: State | None = None
    skip: int = 0


class NewTask(msgspec.Struct):
    title: str = ""
    description: str = ""
    assignee: str | None = None
    priority: Priority | None = None


class Change(msgspec.Struct):
    move: PlainMove | Literal["claim", "note"]
    note: str = ""


async def board(visit: Visit) -> Context:
    asked = visit.query(Narrowed)
    limit, skip = (_ON_A_PAGE, min(max(asked.skip, 0), 2**53)) if asked.state else (_IN_A_COLUMN, 0)

    def load(node: Node) -> Context:
        teams = all_teams(node)
        if not (name := visit.path.get("team")) and not teams:
            return {"team": None}
        seats = Seats(find_team(node, name) if name else teams[0])
        with node.db.snapshot():
            counts = views.count_by_state(node, seats.team.id)
            columns = [
                (state, counts.get(state, 0), views.column(seats, state, limit, skip))
                for state in ([asked.state] if asked.state else get_args(State))
            ]
        return {
            "team": seats.team.name,
            "teams": [team.name for team in teams],
            "columns": columns,
            "meant": [
                *sorted(seats.holders),
                *sorted({f"@{t}" for s in seats.open for t in s.tags}),
            ],
        }

    context: Context = await visit.store.read(load)
    return context | {"only": asked.state, "skip": skip}


async def show(visit: Visit) -> Context:
    def load(node: Node) -> Context:
        task = views.get(Seats(visit.team(node)), visit.path["id"])
        state = load_task(node, bytes.fromhex(task.id)).state  # as moves see it
        moves = [move for move in MOVES_BY_HAND if state in TRANSITIONS[move][0]]
        claimable = task.state in TRANSITIONS["claim"][0]
        return {"task": task, "moves": ["claim"] * claimable + moves, "shown": _HISTORY_SHOWN}

    context: Context = await visit.store.read(load)
    return context


async def add(visit: Visit) -> Done:
    edit = editing.Edit(**msgspec.structs.asdict(visit.form(NewTask)))
    task = await visit.store.write(lambda node: editing.add(visit.actor(node), edit))
    return Done(" ".join(["Added.", *task.warnings]))


async def change(visit: Visit) -> Done:
    asked, task = visit.form(Change), visit.path["id"]

    def job(node: Node) -> views.Detail:
        actor = visit.actor(node)
        if asked.move == "note":
            return editing.note(actor, task, asked.note)
        if asked.move != "claim":
            return claims.move(actor, task, asked.move, asked.note)
        claimed = claims.claim(actor, task)
        if asked.note.strip():
            editing.note(actor, task, asked.note)
        return claimed

    return Done(" ".join((await visit.store.write(job)).warnings) or "Saved.")


PAGES: list[Page | Action] = [
    Page("/tasks", "tasks.html", board, nav="Tasks"),
    Page("/tasks/{team}", "tasks.html", board, nav="Tasks"),
    Page("/tasks/{team}/{id}", "task.html", show, nav="Tasks"),
    Action("/tasks/{team}", add),
    Action("/tasks/{team}/{id}", change),
]

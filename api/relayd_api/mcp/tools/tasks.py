"""Tasks and handovers."""

import asyncio
from typing import Annotated

import msgspec
from msgspec import Meta

from relayd.seats.caller import Actor, identify
from relayd.tasks import claims, editing, rendering, views
from relayd.tasks.editing import Edit
from relayd.tasks.handovers import with_git
from relayd.tasks.model import OPEN, Handover, PlainMove, Priority, State
from relayd.tasks.taking import take
from relayd.tasks.views import Detail
from relayd_api.mcp.calls import Answer, Arguments, Call, Tool
from relayd_api.mcp.pages import fitting
from relayd_api.mcp.tools.seats import Skip

_LISTED = 50


class OfTask(Arguments, kw_only=True):
    id: str


class Described(Arguments, kw_only=True):
    description: str | None = None
    acceptance: Annotated[str | None, Meta(description="How to tell that it is done.")] = None
    scope: Annotated[list[str] | None, Meta(description="The paths that it touches.")] = None
    priority: Priority | None = None
    assignee: Annotated[str | None, Meta(description="A seat, or an @tag.")] = None
    after: Annotated[list[str], Meta(description="Tasks that must be done first.")] = []  # noqa: RUF012


class Add(Described, kw_only=True):
    title: str
    backlog: Annotated[bool, Meta(description="Keep it back for now.")] = False


class Update(Described, kw_only=True):
    id: str
    move: PlainMove | None = None
    note: Annotated[str, Meta(description="Why, or how.")] = ""
    title: str | None = None
    not_after: Annotated[list[str], Meta(description="Dependencies to remove.")] = []  # noqa: RUF012


class Listing(Skip, kw_only=True):
    state: Annotated[State | None, Meta(description="By default, all that are open.")] = None


class Show(Skip, kw_only=True):
    id: str


class Next(Arguments, kw_only=True):
    confirm: Annotated[bool, Meta(description="Wait until reachable machines agree.")] = True
    timeout: Annotated[float, Meta(ge=0, le=3600)] = claims.CONFIRM_S


class Claim(Next, kw_only=True):
    id: str


class Note(OfTask, kw_only=True):
    text: str


class HandOver(OfTask, kw_only=True):
    state: Annotated[str, Meta(description="Where the work stands.")]
    next_action: Annotated[str, Meta(description="What to do first.")]
    files: tuple[str, ...] = ()
    decisions: tuple[str, ...] = ()
    questions: Annotated[tuple[str, ...], Meta(description="Those still open.")] = ()
    verified: Annotated[str, Meta(description="How the work was checked.")] = ""
    branch: Annotated[str | None, Meta(description="By default, your folder's.")] = None
    commit: str | None = None
    to: Annotated[str | None, Meta(description="A seat or @tag that it is then for.")] = None


def _edit(asked: Described) -> Edit:
    return msgspec.convert(asked, Edit, from_attributes=True)


def _in_short(task: Detail) -> Answer:
    return Answer("\n".join([f"{rendering.standing(task)}.", *task.warnings]))


def _in_full(task: Detail, skip: int = 0) -> Answer:
    rest = rendering.in_full(task)[skip:]
    opening = [rendering.PEERS_WORDS] if skip else task.warnings[:10]
    lines = fitting([*opening, *rest])
    if (shown := len(lines) - len(opening)) < len(rest):
        lines.append(f"There is more; call `task_show` with skip={skip + shown}.")
    return Answer("\n".join(lines))


async def task_add(call: Call, asked: Add) -> Answer:
    return _in_short(
        await call.write(lambda a: editing.add(a, _edit(asked), backlog=asked.backlog))
    )


async def task_list(call: Call, asked: Listing) -> Answer:
    states, skip = [asked.state] if asked.state else OPEN, min(asked.skip, 2**53)
    found = await call.read(lambda actor: views.list_tasks(actor.seats, states, _LISTED + 1, skip))
    lines = fitting(map(rendering.headline, found[:_LISTED]))
    if len(lines) < len(found):
        lines.append(f"There are more; call `task_list` with skip={skip + len(lines)}.")
    return Answer("\n".join([rendering.PEERS_WORDS, *lines]) if found else "No such task.")


async def task_show(call: Call, asked: Show) -> Answer:
    return _in_full(await call.read(lambda actor: views.get(actor.seats, asked.id)), asked.skip)


async def _take(call: Call, task: str | None, asked: Next) -> Answer:
    seconds = asked.timeout if asked.confirm else None
    return _in_full(await take(call.store, lambda n: identify(n, call.caller(n)), task, seconds))


async def task_next(call: Call, asked: Next) -> Answer:
    return await _take(call, None, asked)


async def task_claim(call: Call, asked: Claim) -> Answer:
    return await _take(call, asked.id, asked)


async def task_note(call: Call, asked: Note) -> Answer:
    return _in_short(await call.write(lambda actor: editing.note(actor, asked.id, asked.text)))


async def task_update(call: Call, asked: Update) -> Answer:
    def job(actor: Actor) -> Detail:
        edit = _edit(asked)
        with actor.node.transaction():
            if asked.move is None:
                return editing.change(actor, asked.id, edit, asked.note)
            if edit != Edit():
                editing.change(actor, asked.id, edit)
            return claims.move(actor, asked.id, asked.move, asked.note)

    return _in_short(await call.write(job))


async def task_handover(call: Call, asked: HandOver) -> Answer:
    given = Handover(**{name: getattr(asked, name) for name in Handover.__struct_fields__})
    record = await asyncio.to_thread(with_git, given, (await call.store.read(call.caller)).cwd)
    return _in_short(await call.write(lambda a: claims.hand_over(a, asked.id, record, asked.to)))


TOOLS = [
    Tool(task_add, Add, "Add a task for the team. Its assignee, or one of its tag, is woken."),
    Tool(task_list, Listing, "The team's tasks, the most urgent first.", read_only=True),
    Tool(task_show, Show, "A task, with its latest handover and history.", read_only=True),
    Tool(task_next, Next, "Claim the best ready task. Returns it, with any handover."),
    Tool(task_claim, Claim, "Claim this task before you work on it. Returns it likewise."),
    Tool(task_note, Note, "Note progress on a task, so that it outlives you."),
    Tool(task_update, Update, "Move a task (done, block, release, ...), or change its fields."),
    Tool(task_handover, HandOver, "Let go of an unfinished task, with what its next holder needs."),
]

"""These tools translate an agent's calls into task operations."""

from collections.abc import Callable
from typing import Annotated

from msgspec import Meta
from msgspec.structs import replace

from relayd.common.schema_types import Since
from relayd.seats.caller import identify
from relayd.store.node import Node
from relayd.tasks import operations, render, views
from relayd.tasks.claim_loop import take
from relayd.tasks.fetch import fetch
from relayd.tasks.model import OPEN, Handover, PlainMove, State
from relayd.tasks.own_node import in_thread
from relayd.tasks.requests import (
    Backlog,
    ClaimRequest,
    Confirm,
    Edit,
    MoveReason,
    NoteRequest,
    RemovedDependencies,
    TaskContent,
    TaskFetchRequest,
    Title,
)
from relayd.tasks.taking_up import with_work
from relayd.tasks.views import Detail
from relayd_api.mcp.attachments import AttachPaths, with_uploads
from relayd_api.mcp.calls import Tool, ToolArguments, ToolCall
from relayd_api.mcp.page_size import PageSize
from relayd_api.mcp.pagination import take_page
from relayd_api.mcp.results import ToolResult
from relayd_api.mcp.tools.seats import PagingArguments

_LISTED = 50


class AddTaskArguments(TaskContent, ToolArguments, kw_only=True):
    title: Title
    backlog: Backlog = False


class UpdateTaskArguments(TaskContent, ToolArguments, kw_only=True):
    id: str
    move: PlainMove | None = None
    note: MoveReason = ""
    title: Title | None = None
    not_after: RemovedDependencies = []  # noqa: RUF012


class ListTasksArguments(PagingArguments, kw_only=True):
    state: Annotated[State | None, Meta(description="By default, all that are open.")] = None
    since: Since = None


class ShowTaskArguments(PagingArguments, kw_only=True):
    id: str


class FetchTaskArguments(TaskFetchRequest, ToolArguments, kw_only=True):
    id: str
    timeout: Annotated[float, Meta(ge=0, le=3600)] = 45  # before a harness gives the call up


class NextTaskArguments(ClaimRequest, ToolArguments, kw_only=True):
    confirm: Confirm = True


class ClaimTaskArguments(NextTaskArguments, kw_only=True):
    id: str


class NoteTaskArguments(NoteRequest, ToolArguments, kw_only=True):
    id: str
    attach: AttachPaths = []  # noqa: RUF012


class HandoverArguments(ToolArguments, kw_only=True):
    id: str
    state: Annotated[str, Meta(description="Where the work stands.")]
    next_action: Annotated[str, Meta(description="What to do first.")]
    files: tuple[str, ...] = ()
    decisions: tuple[str, ...] = ()
    questions: Annotated[tuple[str, ...], Meta(description="Those still open.")] = ()
    verified: Annotated[str, Meta(description="How the work was checked.")] = ""
    branch: Annotated[str | None, Meta(description="By default, your folder's.")] = None
    commit: str | None = None
    to: Annotated[str | None, Meta(description="A seat or @tag that it is then for.")] = None
    attach: AttachPaths = []  # noqa: RUF012


def _in_short(task: Detail) -> ToolResult:
    return ToolResult("\n".join([f"{render.status_line(task)}.", *task.warnings]))


def _in_full(task: Detail, room: PageSize, skip: int = 0) -> ToolResult:
    rest = render.detail_lines(task)[skip:]
    opening = [render.PEER_TEXT_WARNING] if skip else task.warnings[:10]
    lines = [*opening, *take_page(rest, room.after("\n".join(opening)))]
    if (shown := len(lines) - len(opening)) < len(rest):
        lines.append(f"There is more; call `task_show` with skip={skip + shown}.")
    return ToolResult("\n".join(lines))


async def _change(
    call: ToolCall, operation: Callable[..., Detail], *request: object, **more: object
) -> ToolResult:
    def job(node: Node) -> Detail:
        caller = replace(call.caller(node), team_is_fixed=True)  # no id changes the team
        return operation(node, caller, *request, **more)

    return _in_short(await in_thread(call.runtime.home, job))


async def task_add(call: ToolCall, asked: AddTaskArguments) -> ToolResult:
    return await _change(call, operations.add, Edit.of(asked), backlog=asked.backlog)


async def task_list(call: ToolCall, asked: ListTasksArguments) -> ToolResult:
    states, skip = [asked.state] if asked.state else OPEN, min(asked.skip, 2**53)
    found = await call.read(
        lambda actor: views.list_tasks(actor.seats, states, _LISTED + 1, skip, asked.since)
    )
    lines = take_page(map(render.headline, found[:_LISTED]), call.room)
    if len(lines) < len(found):
        lines.append(f"There are more; call `task_list` with skip={skip + len(lines)}.")
    return ToolResult("\n".join([render.PEER_TEXT_WARNING, *lines]) if found else "No such task.")


async def task_show(call: ToolCall, asked: ShowTaskArguments) -> ToolResult:
    return _in_full(
        await call.read(lambda actor: views.get(actor.seats, asked.id)), call.room, asked.skip
    )


async def task_fetch(call: ToolCall, asked: FetchTaskArguments) -> ToolResult:
    team = await call.read(lambda actor: actor.team.id.hex())
    caller = replace(await call.store.read(call.caller), team=team, team_is_fixed=True)
    found = await in_thread(call.runtime.home, lambda node: fetch(node, caller, asked.id, asked))
    return ToolResult("\n".join([str(found), *found.warnings]))


async def _take(call: ToolCall, task: str | None, asked: NextTaskArguments) -> ToolResult:
    def bring(node: Node) -> Detail:
        caller = call.caller(node)
        return with_work(identify(node, caller), claimed, caller.cwd)

    claimed = await take(call.store, lambda n: identify(n, call.caller(n)), task, asked)
    return _in_full(await in_thread(call.runtime.home, bring), call.room)


async def task_next(call: ToolCall, asked: NextTaskArguments) -> ToolResult:
    return await _take(call, None, asked)


async def task_claim(call: ToolCall, asked: ClaimTaskArguments) -> ToolResult:
    return await _take(call, asked.id, asked)


async def task_note(call: ToolCall, asked: NoteTaskArguments) -> ToolResult:
    return await _change(call, operations.note, asked.id, await with_uploads(call, asked), last=1)


async def task_update(call: ToolCall, asked: UpdateTaskArguments) -> ToolResult:
    edit = Edit.of(asked)
    return await _change(call, operations.edit, asked.id, edit, asked.move, asked.note, last=1)


async def task_handover(call: ToolCall, asked: HandoverArguments) -> ToolResult:
    asked = await with_uploads(call, asked)
    given = Handover(**{name: getattr(asked, name) for name in Handover.__struct_fields__})
    return await _change(
        call, operations.hand_over, asked.id, given, asked.to, last=1, attach=asked.attach
    )


TOOLS = [
    Tool(
        task_add,
        AddTaskArguments,
        "Add a task for the team. Its assignee, or one of its tag, is woken.",
    ),
    Tool(task_list, ListTasksArguments, "The team's tasks, the most urgent first.", read_only=True),
    Tool(
        task_show,
        ShowTaskArguments,
        "A task, with its latest handover and history.",
        read_only=True,
    ),
    Tool(task_fetch, FetchTaskArguments, "Make a branch of a task's commits in your clone."),
    Tool(task_next, NextTaskArguments, "Claim the best ready task. Returns it, with any handover."),
    Tool(
        task_claim,
        ClaimTaskArguments,
        "Claim this task before you work on it. Returns it likewise.",
    ),
    Tool(task_note, NoteTaskArguments, "Note progress on a task, so that it outlives you."),
    Tool(
        task_update,
        UpdateTaskArguments,
        "Move a task (done, block, release, ...), or change its fields.",
    ),
    Tool(
        task_handover,
        HandoverArguments,
        "Let go of an unfinished task, with what its next holder needs.",
    ),
]

"""These tools send mail later, which is also how an agent sets itself a reminder."""

from relayd.schedules import operations
from relayd.schedules.requests import NewSchedule
from relayd.store.node import Node
from relayd_api.mcp.calls import Tool, ToolArguments, ToolCall
from relayd_api.mcp.results import ToolResult


class ScheduleRemoveArguments(ToolArguments):
    id: str


async def schedule_add(call: ToolCall, asked: NewSchedule) -> ToolResult:
    added = await call.store.write(lambda node: operations.add(node, call.caller(node), asked))
    return ToolResult("\n".join([f"Scheduled {operations.describe(added)}", *added.warnings]))


async def schedule_list(call: ToolCall, asked: ToolArguments) -> ToolResult:
    def job(node: Node) -> ToolResult:
        found = operations.list_schedules(node, call.caller(node), needs_seat=True)
        lines = [f"{operations.describe(each)}\n> {each.subject}" for each in found]
        return ToolResult("\n".join(lines) or "You have no schedule.")

    return await call.store.read(job)


async def schedule_remove(call: ToolCall, asked: ScheduleRemoveArguments) -> ToolResult:
    removed = await call.store.write(
        lambda node: operations.remove(node, call.caller(node), asked.id, needs_seat=True)
    )
    return ToolResult(f"Removed the schedule {removed.id}.")


TOOLS = [
    Tool(
        schedule_add,
        NewSchedule,
        "Send mail later; give one of in, at and cron. Mail to your own seat wakes you.",
    ),
    Tool(schedule_list, ToolArguments, "Your schedules, soonest first.", read_only=True),
    Tool(schedule_remove, ScheduleRemoveArguments, "Remove a schedule of yours."),
]

"""These tools say who the caller is, and who else there is."""

import asyncio
from typing import Annotated

import msgspec
from msgspec import Meta

from relayd.common.text import pluralize
from relayd.harness_api.processes import own_ancestors
from relayd.mail.whoami import whoami as identity_of
from relayd.seats import occupancy
from relayd.seats.caller import Actor
from relayd.seats.requests import SeatClaim
from relayd.status import seat_operations
from relayd.store.node import Node
from relayd_api.mcp.calls import Tool, ToolArguments, ToolCall
from relayd_api.mcp.pagination import take_page
from relayd_api.mcp.results import ToolResult


class PagingArguments(ToolArguments):
    skip: Annotated[int, Meta(ge=0, description="How many to skip, to see the rest.")] = 0


class RosterArguments(PagingArguments):
    all: Annotated[bool, Meta(description="Long-unused seats too.")] = False


def _describe(actor: Actor) -> ToolResult:
    return ToolResult(msgspec.json.encode(identity_of(actor)).decode())


async def whoami(call: ToolCall, _: ToolArguments) -> ToolResult:
    return await call.read(_describe)


async def roster(call: ToolCall, asked: RosterArguments) -> ToolResult:
    def job(node: Node) -> ToolResult:
        listed = seat_operations.list_seats(node, call.caller(node), all_seats=asked.all)
        seats = listed.seats
        lines = take_page(
            (msgspec.json.encode(seat).decode() for seat in seats[asked.skip :]), call.room
        )
        if (shown := asked.skip + len(lines)) < len(seats):
            lines.append(f"{len(seats) - shown:,} more; call `roster` with skip={shown}.")
        if listed.folded_seats:
            lines.append(f"{listed.folded_seats:,} more are long unused; all=true shows them.")
        return ToolResult(
            "\n".join([f"{listed.name} has {pluralize(len(seats), 'seat')}.", *lines])
        )

    return await call.store.read(job)


async def claim(call: ToolCall, asked: SeatClaim) -> ToolResult:
    def find(node: Node) -> occupancy.RunningAgent:
        caller = call.caller(node)
        above = own_ancestors(caller.pid)[1:]
        return occupancy.nearest_agent(node, caller, above[0].process.pid if above else None)

    found = await call.store.read(find)
    agent = await asyncio.to_thread(occupancy.with_pane, call.runtime.home, found)
    await call.store.write(lambda n: seat_operations.claim(n, call.caller(n), asked, agent))
    return await call.read(_describe)


TOOLS = [
    Tool(whoami, ToolArguments, "Your seat, its team and its unread count.", read_only=True),
    Tool(
        roster,
        RosterArguments,
        "The team's seats on every machine, with their tags and state.",
        read_only=True,
    ),
    Tool(claim, SeatClaim, "Take a seat, if `whoami` says that you have none."),
]

"""Who the caller is, and who else there is."""

from typing import Annotated

import msgspec
from msgspec import Meta

from relayd.node import Node
from relayd.seats import claiming
from relayd.seats.caller import Actor, team_of
from relayd.seats.processes import lineage
from relayd.seats.whoami import whoami as identity_of
from relayd.status.fleet import status
from relayd.text import counted
from relayd_api.mcp.calls import Answer, Arguments, Call, Tool
from relayd_api.mcp.pages import fitting


class Skip(Arguments):
    skip: Annotated[int, Meta(ge=0, description="How many to pass over, to see the rest.")] = 0


class Claim(Arguments):
    name: Annotated[str, Meta(description="The seat's name. It is made if it is new.")]
    team: Annotated[str, Meta(description="Needless if the project or node has one.")] = ""
    takeover: Annotated[
        bool, Meta(description="Take it from another agent or machine. Only if your user asks.")
    ] = False


def _describe(actor: Actor) -> Answer:
    return Answer(msgspec.json.encode(identity_of(actor)).decode())


async def whoami(call: Call, _: Arguments) -> Answer:
    return await call.read(_describe)


async def roster(call: Call, asked: Skip) -> Answer:
    def job(node: Node) -> Answer:
        team = team_of(node, call.caller(node))
        seats = status(node, team.id.hex()).teams[0].seats
        lines = fitting(msgspec.json.encode(seat).decode() for seat in seats[asked.skip :])
        if (shown := asked.skip + len(lines)) < len(seats):
            lines.append(f"{len(seats) - shown:,} more; call `roster` with skip={shown}.")
        return Answer("\n".join([f"{team.name} has {counted(len(seats), 'seat')}.", *lines]))

    return await call.store.read(job)


async def claim(call: Call, asked: Claim) -> Answer:
    def job(node: Node) -> None:
        caller = call.caller(node)
        team = team_of(node, msgspec.structs.replace(caller, team=asked.team or caller.team))
        above = lineage(caller.pid)[1:] if caller.pid else []
        agent = claiming.calling_agent(node, caller, above[0].process.pid if above else None)
        claiming.claim(team, asked.name, agent, takeover=asked.takeover)

    await call.store.write(job)
    return await call.read(_describe)


TOOLS = [
    Tool(whoami, Arguments, "Your seat, its team and its unread count.", read_only=True),
    Tool(
        roster,
        Skip,
        "The team's seats on every machine, with their tags and state: whom you can write to.",
        read_only=True,
    ),
    Tool(claim, Claim, "Take a seat, if `whoami` says that you have none."),
]

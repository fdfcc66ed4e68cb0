"""This module shows one seat: its state and screen, with poke, stop and resume under its
machine's policy.
"""

import msgspec

from relayd.activity.periods import last_agent
from relayd.control.actions import (
    MAX_POKE,
    AnyAction,
    ControlRequest,
    Peek,
    Poke,
    Result,
    Spawn,
    Stop,
)
from relayd.control.authorize import agent_seat
from relayd.control.client import ControlService
from relayd.seats import bindings
from relayd.seats.caller import Actor
from relayd.seats.directory import Seats
from relayd.status.fleet import seat_status
from relayd.store.node import Node
from relayd_api.web.page_request import PageRequest
from relayd_api.web.page_types import FormAction, FormResult, TemplateContext, WebPage
from relayd_api.web.pages.outcomes import request_address
from relayd_auth.errors import BadInput, Refused


class SeatActionForm(msgspec.Struct):
    """The form names the agent that the page showed, so that no successor is acted on."""

    node: str
    generation: int
    text: str = ""
    force: bool = False


class ResumeForm(msgspec.Struct):
    node: str
    agent: str = ""


async def show(call: PageRequest) -> TemplateContext:
    def look(node: Node) -> TemplateContext:
        with node.db.snapshot():
            seats = Seats(call.team(node))
            found = seats.find(call.path["seat"])
            return {"team": {"name": seats.team.name}, "seat": seat_status(seats, found)}

    return await call.store.read(look) | {"max_poke": MAX_POKE}


async def _ask(call: PageRequest, action: AnyAction) -> Result:
    asked, seat = call.form(SeatActionForm), call.path["seat"]

    def who(node: Node) -> Actor:
        actor = call.actor(node)
        if actor.seats.find(seat).node != actor.team.find_node(asked.node):
            raise Refused(f"The seat {seat} has left {asked.node}.", "Reload the page.")
        return actor

    order = ControlRequest(seat, action, generation=asked.generation)
    return await call.runtime.part(ControlService).ask(who, order, call.remark)


async def peek(call: PageRequest) -> FormResult:
    return FormResult(data=(await _ask(call, Peek())).text)


async def poke(call: PageRequest) -> FormResult:
    result = await _ask(call, Poke(text=call.form(SeatActionForm).text))
    if result.outcome != "waiting" or not result.request:
        return FormResult(str(result))
    what = f"The poke for {result.seat}"
    follow = request_address(call.path["team"], result.node, result.request, what)
    return FormResult(str(result), follow=follow)


async def resume(call: PageRequest) -> FormResult:
    asked = call.form(ResumeForm)

    def order(node: Node) -> ControlRequest:
        seats = call.actor(node).seats
        seat = agent_seat(seats, call.path["seat"])
        if seat.node != seats.team.find_node(asked.node):
            raise Refused(f"The seat {seat.label} has left {asked.node}.", "Reload the page.")
        past = bindings.latest(node, seats.team.id, seat.name) if seat.node == node.me else None
        ran = past.definition or past.harness if past else None
        agent = asked.agent.strip() or ran or last_agent(seats.team, seat.name, seat.node)
        if not agent:
            raise BadInput(
                f"It is not known here which agent ran in {seat.label}.",
                "Name it under Agent, on the seat's page.",
            )
        return ControlRequest(seat.label, Spawn.of({"agent": agent, "resume": True}), asked.node)

    request = await call.store.write(order)  # The person's seat is made on first use.
    result = await call.runtime.part(ControlService).ask(call.actor, request, call.remark)
    waits = f" It waits for an answer to: {result.waiting_for}" if result.waiting_for else ""
    return FormResult(f"Resumed {result.seat} on {result.node}.{waits}")


async def stop(call: PageRequest) -> FormResult:
    return FormResult(str(await _ask(call, Stop(force=call.form(SeatActionForm).force))))


_SEAT = "/seats/{team}/{seat}"
PAGES: list[WebPage | FormAction] = [
    WebPage(_SEAT, "seat.html", show, nav="Fleet"),
    *(FormAction(f"{_SEAT}/{action.__name__}", action) for action in (peek, poke, stop, resume)),
]

"""This module serves the control and approval commands in the daemon."""

from functools import partial
from typing import Any

import msgspec

from relayd.control.actions import ControlRequest, ListKind, Result, Spawn
from relayd.control.approvals import Approval, GivenAnswer
from relayd.control.client import ControlService
from relayd.control.listings import ListingQuery, order_for
from relayd.seats.caller import Caller, caller_for_seats, identify, refuse_agents
from relayd.store.node import Node
from relayd.system.process_tree import environment_of, process_at
from relayd_api.ipc.server import IpcCall, cancel_on_disconnect
from relayd_auth.errors import Refused


async def _control(call: IpcCall) -> Result:
    asked = call.request
    caller = msgspec.structs.replace(call.caller, team=asked["team"], seat=asked["seat"])
    order = msgspec.convert(asked["order"], ControlRequest)
    control = call.runtime.part(ControlService)
    is_spawn = isinstance(order.action, Spawn)
    typed_in = await call.runtime.store.read(partial(_environment, caller)) if is_spawn else None
    is_new_seat = isinstance(order.action, Spawn) and not order.action.resume
    named = [] if is_new_seat else [order.target]
    chosen = await call.runtime.store.read(lambda node: caller_for_seats(node, caller, named))
    who = partial(identify, caller=chosen)
    return await control.ask(who, order, call.send_remark, typed_in, caller.cwd)


def _environment(caller: Caller, node: Node) -> dict[str, str]:
    """An agent's variables are not passed on, since some of them can run a command."""
    try:
        refuse_agents(node, caller, "set variables")
    except Refused:
        return {}
    process = process_at(caller.pid) if caller.pid else None
    return environment_of(process) if process else {}


async def _listing(call: IpcCall) -> list[Any]:
    asked = call.request
    caller = msgspec.structs.replace(call.caller, team=asked["team"], seat=asked["seat"])
    kind: ListKind = asked["kind"]
    query = msgspec.convert(asked["query"], ListingQuery)
    order = await call.runtime.store.read(
        lambda node: order_for(node, caller, kind, asked["node"], query)
    )
    return await call.runtime.part(ControlService).list_rows(order)


async def _approvals(call: IpcCall) -> list[Approval]:
    approvals = call.runtime.part(ControlService).approvals
    while call.request["watch"]:
        seen = approvals.changed.count
        call.send_result(await approvals.shown_to(call.caller))
        await approvals.changed.wait(seen)
    await approvals.wait_for_first_list()
    return await approvals.shown_to(call.caller)


async def _approval(call: IpcCall) -> Approval:
    given = msgspec.convert(call.request, GivenAnswer)
    approvals = call.runtime.part(ControlService).approvals
    return await approvals.find(call.caller, given.id, given.verdict)


async def _answer(call: IpcCall) -> Approval:
    given = msgspec.convert(call.request, GivenAnswer)
    return await call.runtime.part(ControlService).approvals.answer(call.caller, given)


HANDLERS = {
    "control": cancel_on_disconnect(_control),
    "listing": cancel_on_disconnect(_listing),
    "approvals": cancel_on_disconnect(_approvals),
    "approval": cancel_on_disconnect(_approval),
    "answer": cancel_on_disconnect(_answer),
}

"""The daemon's side of the control commands."""

from functools import partial

import msgspec

from relayd.control.actions import Order, Result
from relayd.control.approvals import Approval
from relayd.control.asking import Control
from relayd.seats.caller import identify
from relayd_cli.resident.remote_call import send_remark, send_value, served
from relayd_cli.resident.server import Call


async def _control(call: Call) -> Result:
    asked = call.request
    caller = msgspec.structs.replace(call.caller, team=asked["team"], seat=asked["seat"])
    order = msgspec.convert(asked["order"], Order)
    control = call.runtime.part(Control)
    return await control.ask(partial(identify, caller=caller), order, partial(send_remark, call))


async def _approvals(call: Call) -> list[Approval]:
    approvals = call.runtime.part(Control).desk.approvals
    while call.request["watch"]:
        seen = approvals.changed.count
        send_value(call, approvals.waiting())
        await approvals.changed.after(seen)
    return approvals.waiting()


async def _answer(call: Call) -> Approval:
    desk = call.runtime.part(Control).desk
    return await desk.answer(call.caller, call.request["id"], approved=call.request["approved"])


HANDLERS = {"control": served(_control), "approvals": served(_approvals), "answer": served(_answer)}

"""The daemon's side of `relayd web`."""

from relayd_api.web.door import Door
from relayd_cli.resident.remote_call import served
from relayd_cli.resident.server import Call


async def _link(call: Call) -> str:
    return await call.runtime.part(Door).link(call.caller, call.request["port"])


async def _log_out(call: Call) -> int:
    return call.runtime.part(Door).logins.end_all()


HANDLERS = {"web-link": served(_link), "web-logout": served(_log_out)}

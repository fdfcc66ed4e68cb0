"""This module serves `relayd web` in the daemon."""

from relayd_api.ipc.server import IpcCall, cancel_on_disconnect
from relayd_api.web.listener import WebListener


async def _link(call: IpcCall) -> tuple[str, int]:
    listener = call.runtime.part(WebListener)
    link = await listener.link(call.caller, call.request["port"], call.request["origin"])
    return link, listener.logins.port


async def _forget_origin(call: IpcCall) -> str:
    return await call.runtime.part(WebListener).forget_origin(call.caller)


async def _log_out(call: IpcCall) -> int:
    return await call.runtime.part(WebListener).log_out(call.caller)


HANDLERS = {
    "web-link": cancel_on_disconnect(_link),
    "web-logout": cancel_on_disconnect(_log_out),
    "web-origin-off": cancel_on_disconnect(_forget_origin),
}

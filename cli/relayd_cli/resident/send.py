"""The rest of `send`: in the daemon if it is up, and otherwise in the command."""

from contextlib import closing
from typing import TYPE_CHECKING, Any

import msgspec

from relayd.home import Home
from relayd.mail import sending
from relayd.names import SHORT_ID
from relayd.node import Node
from relayd.seats.caller import Caller, identify
from relayd_cli.resident.client import describe_process
from relayd_sync.database import explain

if TYPE_CHECKING:
    from relayd_cli.resident.server import Call

Answer = tuple[str, list[str]]  # the line for stdout, and the remarks for stderr


def _send(node: Node, process: Caller, given: dict[str, Any]) -> Answer:
    caller = msgspec.structs.replace(process, team=given["team"], seat=given["seat"])
    draft = sending.Draft(**{field: given[field] for field in sending.Draft.__struct_fields__})
    sent = sending.send(identify(node, caller), draft, given["attempt"])
    verb = "Already sent" if sent.duplicate else "Stored"
    text = f"{verb} {sent.id[:SHORT_ID]} for {', '.join(sent.to)}."
    return msgspec.json.encode(sent).decode() if given["as_json"] else text, sent.warnings


def send_here(given: dict[str, Any]) -> Answer:
    with closing(Node.open(Home.from_environment())) as node:
        line, remarks = _send(node, Caller(**describe_process()), given)
        if given["reply_to"]:  # it may be in a room
            from relayd.rooms.files import catch_up

            catch_up(node, remarks.append)
        return line, remarks


async def serve_send(call: "Call") -> Answer | None:
    """An error is left for the command to meet again and report."""
    try:
        return await call.runtime.store.write(lambda node: _send(node, call.caller, call.request))
    except Exception as error:
        if explain(error) is None:
            raise
        return None

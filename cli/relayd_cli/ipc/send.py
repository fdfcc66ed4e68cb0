"""This module does the work of `send`: in the daemon if it is up, and otherwise in the command."""

from contextlib import closing
from types import UnionType
from typing import TYPE_CHECKING, Annotated, Any, Union, get_args, get_origin

import msgspec

from relayd.common.home import Home
from relayd.common.names import SHORT_ID
from relayd.daemon.record import version_warning
from relayd.mail import sending
from relayd.rooms.file_refresh import refreshing_room_files
from relayd.seats.caller import Caller
from relayd.store.node import Node
from relayd_cli.ipc.client import describe_process
from relayd_sync.storage.database import explain

if TYPE_CHECKING:
    from relayd_api.ipc.server import IpcCall

SendOutput = tuple[str, list[str]]  # the line for stdout, and the remarks for stderr


def text_options() -> list[str]:
    """Name the fields of a draft that a command line can give without click to convert them."""
    fields = msgspec.structs.fields(sending.Draft)
    return [field.name for field in fields if _takes_text(field.type)]


def _takes_text(kind: object) -> bool:
    wraps_others = get_origin(kind) in (Annotated, Union, UnionType)
    return any(map(_takes_text, get_args(kind))) if wraps_others else kind is str


def _send(node: Node, process: Caller, given: dict[str, Any]) -> SendOutput:
    caller = msgspec.structs.replace(process, team=given["team"], seat=given["seat"])
    draft = sending.Draft(
        **{name: given[name] for name in sending.Draft.__struct_fields__ if name in given}
    )
    sent = sending.send_as(node, caller, draft, given["attempt"])
    verb = "Already sent" if sent.duplicate else "Stored"
    text = f"{verb} {sent.id[:SHORT_ID]} for {', '.join(sent.to)}."
    return msgspec.json.encode(sent).decode() if given["as_json"] else text, sent.warnings


def send_here(given: dict[str, Any]) -> SendOutput:
    with closing(Node.open(Home.from_environment())) as node:
        unwritten: list[str] = []
        with refreshing_room_files(node, unwritten.append):
            line, remarks = _send(node, Caller(**describe_process()), given)
        remarks += unwritten
        if warning := version_warning(node.home):
            remarks.append(warning)
        return line, remarks


async def serve_text_options(call: "IpcCall") -> list[str]:
    return text_options()


async def serve_send(call: "IpcCall") -> SendOutput | None:
    """An error is left for the command to meet again and report."""
    try:
        return await call.runtime.store.write(lambda node: _send(node, call.caller, call.request))
    except Exception as error:
        if explain(error) is None:
            raise
        return None

"""`send`, run by the daemon. Anything but a plain success is left to the command itself."""

import click
import msgspec

from relayd.mail import sending
from relayd.seats.caller import identify
from relayd_cli.commands.send import describe_sent, send_command
from relayd_cli.resident.server import Call
from relayd_sync.database import explain


async def send(call: Call) -> tuple[str, list[str]] | None:
    """Return the line for stdout and the remarks for stderr."""
    try:
        context = send_command.make_context("send", call.request["arguments"], help_option_names=[])
    except click.ClickException:
        return None
    given = context.params
    if given["body"] is None or given["file"] is not None or given["batch"] is not None:
        return None
    draft = sending.Draft(**{field: given[field] for field in sending.Draft.__struct_fields__})
    caller = msgspec.structs.replace(
        call.caller,
        team=given["team"] or call.request["team"],
        seat=given["seat"] or call.request["seat"],
    )
    try:
        sent = await call.runtime.store.write(
            lambda node: sending.send(identify(node, caller), draft, call.request["attempt"])
        )
    except Exception as error:
        if explain(error) is None:
            raise
        return None
    line = msgspec.json.encode(sent).decode() if given["as_json"] else describe_sent(sent)
    return line, sent.warnings

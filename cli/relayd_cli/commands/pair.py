"""The `pair` command answers `peer add` on the other machine."""

import sys

import click
import msgspec

from relayd_cli.options import open_node, this_caller
from relayd_cli.output import write_output


@click.command("pair", hidden=True)
def pair_command() -> None:
    """Answer one request of another machine's `peer add`."""
    from relayd.links.ssh_session import REPLY_MARKER
    from relayd.provisioning import pairing
    from relayd_sync.storage.database import explain

    try:
        request = pairing.parse_request(sys.stdin.buffer.read())
        answer = pairing.PairingReply(pairing.handle_request(open_node(), request, this_caller()))
    except Exception as error:
        if (explained := explain(error)) is None:
            raise
        answer = pairing.PairingReply(
            None, explained.http_status, explained.cause, explained.next_step
        )
    write_output(b"\n" + REPLY_MARKER.encode() + msgspec.json.encode(answer) + b"\n")

import sys

import click
import msgspec

from relayd_cli.options import open_node
from relayd_cli.output import write


@click.command("pair", hidden=True)
def pair_command() -> None:
    """Answer one request of another machine's `peer add`."""
    from relayd.links import pairing
    from relayd.links.remote import ANSWER_MARK
    from relayd_sync.database import explain

    try:
        request = msgspec.json.decode(sys.stdin.buffer.read(), type=pairing.Request)
        answer = pairing.Answer(pairing.carry_out(open_node(), request))
    except Exception as error:
        if (explained := explain(error)) is None:
            raise
        answer = pairing.Answer(None, explained.http_status, explained.cause, explained.next_step)
    write(b"\n" + ANSWER_MARK.encode() + msgspec.json.encode(answer) + b"\n")

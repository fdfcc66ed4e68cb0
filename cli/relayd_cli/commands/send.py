from typing import Any

import click

from relayd.mail import sending, stale
from relayd.names import SHORT_ID
from relayd.rooms.files import catch_up
from relayd.text import counted
from relayd_auth.errors import BadInput
from relayd_cli.batches import read_batch
from relayd_cli.options import as_option, complete_seat, json_option, open_actor, team_option
from relayd_cli.output import remark, result
from relayd_cli.resident import quick


@click.command("send")
@click.argument("to", required=False, shell_complete=complete_seat)
@click.argument("body", required=False)
@click.option("--subject", metavar="TEXT", help="By default, the body's first line.")
@click.option("--summary", metavar="TEXT", help="A few lines for readers in a hurry.")
@click.option("--reply-to", metavar="ID", help="The message that this answers.")
@click.option("--key", metavar="KEY", help="The same key from the same seat sends only once.")
@click.option("--replaces", metavar="ID", help="Your earlier message, which this withdraws.")
@click.option("--expires", metavar="TIME", help="Such as 10m. After that it is handed to nobody.")
@click.option("--file", type=click.Path(readable=False), help="Take the body from a file.")
@click.option(
    "--batch",
    type=click.Path(readable=False),
    help='Send JSON Lines of {"to", "body", "subject"}, all or nothing; - is stdin.',
)
@team_option
@as_option
@json_option
def send_command(batch: str | None, **given: Any) -> None:
    """Send a message to seats and @tags.

    TO is a comma list, such as `reviewer,@backend`; @all is every other seat. With no BODY or
    --file, the body is read from stdin. Success means that the message is on this node's disk.
    """
    if batch is None:
        quick.send(given)
        return
    team, seat, as_json = (given.pop(name) for name in ("team", "seat", "as_json"))
    if any(value is not None for value in given.values()):
        raise BadInput("--batch takes everything from its lines.", "Leave the rest out.")
    actor = open_actor(team, seat)
    # Read whole before the transaction, so that a slow pipe holds no lock.
    accepted = sending.send_all(actor, list(read_batch(batch)))
    result(as_json, accepted, f"Stored {counted(len(accepted), 'message')}.")
    for warning in dict.fromkeys(warning for each in accepted for warning in each.warnings):
        remark(warning)
    catch_up(actor.node, remark)


@click.command("retract")
@click.argument("message", metavar="ID")
@team_option
@as_option
@json_option
def retract_command(message: str, team: str | None, seat: str | None, as_json: bool) -> None:
    """Take your message out of every inbox. History keeps it, marked."""
    done = stale.retract(open_actor(team, seat), message)
    result(as_json, done, f"Retracted {done.id[:SHORT_ID]}.")
    if done.already_read_by:
        remark(f"{', '.join(done.already_read_by)} had read it already; write to them.")

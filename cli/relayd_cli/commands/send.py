import os

import click

from relayd.mail import sending
from relayd.names import SHORT_ID
from relayd.text import counted
from relayd_auth.errors import BadInput
from relayd_cli import inputs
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
@click.option("--file", type=click.Path(readable=False), help="Take the body from a file.")
@click.option(
    "--batch",
    type=click.Path(readable=False),
    help='Send JSON Lines of {"to", "body", "subject"}, all or nothing; - is stdin.',
)
@team_option
@as_option
@json_option
def send_command(
    to: str | None,
    body: str | None,
    file: str | None,
    batch: str | None,
    team: str | None,
    seat: str | None,
    as_json: bool,
    **fields: str | None,
) -> None:
    """Send a message to seats and @tags.

    TO is a comma list, such as `reviewer,@backend`; @all is every other seat. With no BODY or
    --file, the body is read from stdin. Success means that the message is on this node's disk.
    """
    if batch is not None:
        if any(value is not None for value in (to, file, *fields.values())):
            raise BadInput("--batch takes everything from its lines.", "Leave the rest out.")
        actor = open_actor(team, seat)
        # Read whole before the transaction, so that a slow pipe holds no lock.
        accepted = sending.send_all(actor, list(inputs.read_batch(batch)))
        result(as_json, accepted, f"Stored {counted(len(accepted), 'message')}.")
    else:
        if to is None or (body is not None and file is not None):
            raise BadInput(
                "A message needs recipients and one body.", "Run: relayd send TO [BODY | --file F]"
            )
        actor = open_actor(team, seat)
        if body is None and file is None and os.isatty(0):
            remark("Type the message, then Ctrl-D on a line of its own.")
        text = inputs.read_body(file or "-") if body is None else body
        one = sending.send(actor, sending.Draft(to=to, body=text, **fields), quick.attempt)
        result(as_json, one, describe_sent(one))
        accepted = [one]
    for warning in dict.fromkeys(warning for each in accepted for warning in each.warnings):
        remark(warning)


def describe_sent(sent: sending.Accepted) -> str:
    verb = "Already sent" if sent.duplicate else "Stored"
    return f"{verb} {sent.id[:SHORT_ID]} for {', '.join(sent.to)}."

"""These commands send mail, and take it back."""

import os
from typing import Any

import click
import msgspec

from relayd.common.names import SHORT_ID
from relayd.common.text import pluralize
from relayd.mail import operations, sending
from relayd.mail.messages import locate_in
from relayd.mail.team_lookup import actor_for_message
from relayd.rooms import replying
from relayd_auth.errors import BadInput
from relayd_cli.attaching import upload
from relayd_cli.batches import read_batch
from relayd_cli.inputs import read_message
from relayd_cli.ipc import fast_send
from relayd_cli.options import (
    as_option,
    attach_option,
    complete_seat,
    json_option,
    open_node,
    request_options,
    team_option,
    this_caller,
)
from relayd_cli.output import print_outcome, print_stderr


@click.command("send")
@click.argument("to", required=False, shell_complete=complete_seat)
@click.argument("body", required=False)
@request_options(sending.Draft)
@attach_option
@click.option("--file", type=click.Path(readable=False), help="Take the body from a file.")
@click.option(
    "--batch",
    type=click.Path(readable=False),
    help='Send JSON Lines of {"to", "body", "subject"}, all or nothing; - is stdin.',
)
@team_option
@as_option
@json_option
def send_command(batch: str | None, attach: tuple[str, ...], **given: Any) -> None:
    """Send a message to seats and @tags.

    TO is a comma list, such as `reviewer,@backend`; @all is every other seat. With no BODY or
    --file, the body is read from stdin. Success means that the message is on this node's disk.
    """
    if batch is None:
        fast_send.send(_with_uploads(given, attach) if attach else given)
        return
    team, seat, as_json = (given.pop(name) for name in ("team", "seat", "as_json"))
    if attach or any(value not in (None, False) for value in given.values()):
        raise BadInput(
            "--batch takes everything from its lines.", "Leave out the other arguments and options."
        )
    # Read whole before the transaction, so that a slow pipe holds no lock.
    drafts = list(read_batch(batch))
    node = open_node()
    drafts = [
        (place, msgspec.structs.replace(each, attach=upload(node, each.attach)))
        for place, each in drafts
    ]
    accepted = sending.send_batch_as(node, this_caller(team, seat), drafts)
    print_outcome(as_json, accepted, f"Stored {pluralize(len(accepted), 'message')}.")
    for warning in dict.fromkeys(warning for each in accepted for warning in each.warnings):
        print_stderr(warning)


def _with_uploads(given: dict[str, Any], paths: tuple[str, ...]) -> dict[str, Any]:
    """The command reads the files itself, so the daemon reads nothing that it could not."""
    node, caller = open_node(), this_caller(given["team"], given["seat"])
    cited = {name: given[name] for name in ("reply_to", "replaces")}
    actor = sending.sender_of_drafts(
        node, caller, [sending.Draft(to=given["to"] or [], body="", **cited)]
    )
    if given["key"] is None:  # A wrong address is refused before a large file is copied.
        sending.check_draft(actor, sending.Draft(to=given["to"] or [], body="", attach=[*paths]))
    if given["body"] is None and given["file"] is None and os.isatty(0):
        given["body"] = ""
    return given | {"attach": upload(node, paths)}


@click.command("reply")
@click.argument("message", metavar="ID")
@click.argument("body", required=False)
@request_options(replying.ReplyDraft)
@attach_option
@click.option("--file", type=click.Path(readable=False), help="Take the body from a file.")
@team_option
@as_option
@json_option
def reply_command(
    message: str, body: str | None, attach: tuple[str, ...], file: str | None, **given: Any
) -> None:
    """Answer a message's sender, and mark the message read.

    A post is answered in its room, and a reply to your own message goes to its recipients. With
    no BODY or --file, the body is read from stdin.
    """
    if None not in (body, file):
        raise BadInput("A reply has one body.", "Run: relayd reply ID [BODY | --file F]")
    team, seat, as_json = (given.pop(name) for name in ("team", "seat", "as_json"))
    node, caller = open_node(), this_caller(team, seat)
    # A wrong id or seat is refused before anything is typed or copied.
    locate_in(actor_for_message(node, caller, message).team, message)
    if body is None:
        body = "" if attach and file is None and os.isatty(0) else read_message(file)
    draft = replying.ReplyDraft(body=body, attach=upload(node, attach), **given)
    sent = replying.reply(node, caller, message, draft)
    print_outcome(as_json, sent, sent.confirmation())
    for warning in sent.warnings:
        print_stderr(warning)


@click.command("retract")
@click.argument("message", metavar="ID")
@team_option
@as_option
@json_option
def retract_command(message: str, team: str | None, seat: str | None, as_json: bool) -> None:
    """Take your message out of every inbox. History keeps it; `erase` destroys it."""
    node = open_node()
    done = operations.retract(node, this_caller(team, seat), message)
    print_outcome(as_json, done, f"Retracted {done.id[:SHORT_ID]}.")
    if done.already_read_by:
        print_stderr(f"{', '.join(done.already_read_by)} had read it already; write to them.")
    print_stderr(done.erasing_hint())

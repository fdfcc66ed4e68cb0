"""These commands get and list attached files."""

import hashlib
import os
import time
from contextlib import suppress
from typing import Any

import click
import msgspec

from relayd.common.names import SHORT_ID
from relayd.common.text import format_size
from relayd.daemon.record import running_daemon
from relayd.files import copies, fetching, operations, pruning
from relayd.files.attachments import Attachment
from relayd.files.model import AttachmentInfo
from relayd.files.states import describe
from relayd.store.node import Node
from relayd_auth.errors import BadInput, RelaydError, TimedOut
from relayd_cli import options
from relayd_cli.options import json_option, open_node, team_option, this_caller
from relayd_cli.output import print_json, print_line, print_outcome, print_table, write_output
from relayd_cli.progress import progress_bar

_SYNC_S = 3600.0


class SavedFile(AttachmentInfo, kw_only=True):
    path: str


@click.group("file")
def file_command() -> None:
    """Get, list and prune attached files."""


@file_command.command("get")
@click.argument("message", metavar="ID")
@click.argument("name", required=False)
@click.option(
    "-o",
    "--output",
    type=click.Path(readable=False),
    help="The file or folder to write to; - is stdout. [default: this folder]",
)
@options.timeout_option(None)
@team_option
@options.as_option
@json_option
def get(
    message: str,
    name: str | None,
    output: str | None,
    timeout: float | None,
    team: str | None,
    seat: str | None,
    as_json: bool,
) -> None:
    """Wait for the files of a message, post or task note, and write them.

    With no NAME, it gets all of them. Only a file that -o names is ever overwritten.
    """
    node = open_node()
    found = operations.find_files(node, this_caller(team, seat), message, name)
    if output == "-" and as_json:
        raise BadInput("The file and the JSON cannot both go to stdout.", "Give -o a path.")
    if output is None or output.endswith("/") or os.path.isdir(output):
        paths = [_free_path(output or "", each, name) for each in found.attachments]
    else:
        found.only()
        paths = [output]
    if len(set(paths)) < len(paths):
        raise BadInput("Two of these files have one name.", "Get each by NAME, with -o PATH.")
    _wait(node, found, timeout)
    if output == "-":
        copies.read_checked(node.home, found.only(), write_output)
        return
    saved = []
    for each, path in zip(found.attachments, paths, strict=True):
        _write(node, each, path)
        info = msgspec.structs.asdict(describe(node, each))
        saved.append(SavedFile(**info, path=os.path.abspath(path)))
    print_outcome(as_json, saved, "\n".join(each.path for each in saved))


def _free_path(folder: str, attachment: Attachment, asked_for: str | None) -> str:
    name = copies.file_name(attachment.name)
    if asked_for is None and name.startswith((".", "-")):
        name = f"_{name}"  # A sender must not plant a hidden settings file, or an option.
    path = os.path.join(folder, name)
    if os.path.lexists(path) and not _holds(path, attachment):
        raise BadInput(f"{path} exists, with other content.", "Name a file to write with -o PATH.")
    return path


def _holds(path: str, attachment: Attachment) -> bool:
    if not os.path.isfile(path):
        return False
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").digest() == attachment.file.sha256


def _wait(node: Node, found: operations.FoundFiles, timeout: float | None) -> None:
    started = time.monotonic()
    if fetching.ask_for(node, found.team, found.attachments) and not running_daemon(node.home):
        from relayd_cli.sync_runner import sync

        with suppress(TimedOut):
            sync(node, _SYNC_S if timeout is None else timeout)
        if timeout is None and not running_daemon(node.home):
            timeout = 0  # Nothing is left that could fetch it.
    with progress_bar() as progress:

        def show(info: AttachmentInfo) -> None:
            progress(f"{info.name} {info.reason or ''}".strip(), info.received or 0, info.size)

        for each in found.attachments:
            left = None if timeout is None else started + timeout - time.monotonic()
            fetching.wait_for_file(node, found.team, each, left, show)


def _write(node: Node, attachment: Attachment, path: str) -> None:
    try:
        if os.path.exists(path) and not os.path.isfile(path):  # a device or a pipe
            with open(path, "wb") as file:
                copies.read_checked(node.home, attachment, file.write)
        else:
            os.makedirs(os.path.dirname(path) or ".", exist_ok=True)
            copies.write_copy(node.home, attachment, os.path.realpath(path))
    except OSError as error:
        raise RelaydError(
            f"Cannot write {path}: {error.strerror}.", "Choose another place with -o."
        ) from None


@file_command.command("list")
@options.limit_option(50)
@team_option
@options.as_option
@json_option
def list_command(limit: int, team: str | None, seat: str | None, as_json: bool) -> None:
    """List the team's attachments, and say which are on this node."""
    request = operations.FileListRequest(limit=limit)
    found = operations.list_files(open_node(), this_caller(team, seat), request)
    if as_json:
        print_json(found)
    elif not found:
        print_line("No file has been attached.")
    else:
        print_table(
            ["ID", "FROM", "NAME", "SIZE", "STATE"],
            [[f.id[:SHORT_ID], f.node, f.name, format_size(f.size), f.progress] for f in found],
        )


@file_command.command("prune")
@options.request_options(pruning.FilePrune)
@json_option
def prune(as_json: bool, **given: Any) -> None:
    """Remove old files from this node, and copies that it only carried or fetched.

    A file stays while a recipient's node lacks it, or while unread mail or an open task names it.
    """
    request = pruning.FilePrune(**given)
    done = pruning.prune(open_node(), this_caller(), request)
    kept = {
        f"until they reach {', '.join(done.waiting_for)}": done.undelivered,
        "for unread mail, open tasks or a `file get`": done.in_use,
        "in the cache": done.cached,
    }
    lines = [f"{'Would remove' if request.dry_run else 'Removed'} {done.removed}."]
    lines += [f"Kept {total} {why}." for why, total in kept.items() if total.count]
    print_outcome(as_json, done, "\n".join(lines))

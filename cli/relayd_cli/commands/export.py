import os
from typing import TYPE_CHECKING

import click
import msgspec

from relayd.text import one_line
from relayd_auth.errors import BadInput, Refused
from relayd_cli.options import open_node, open_team, team_option
from relayd_cli.output import remark, write

if TYPE_CHECKING:
    from collections.abc import Iterator

    from relayd.export.records import Record
    from relayd.node import Node

_CHUNK_BYTES = 1024 * 1024


def _records(node: "Node", kind: str, which: str | None, team: str | None) -> "Iterator[Record]":
    from relayd.export import records

    if kind == "team":
        return records.of_team(open_team(which or team))
    if which is None:
        raise BadInput(f"Which {kind}?", f"Run: relayd export {kind} ID")
    if kind == "room":
        return records.of_room(node, which, open_team(team) if team else None)
    return records.of_task(node, which) if kind == "task" else records.of_thread(node, which)


@click.command("export")
@click.argument("kind", type=click.Choice(["task", "thread", "room", "team"], case_sensitive=False))
@click.argument("which", metavar="[ID]", required=False)
@click.option(
    "--format",
    "form",
    type=click.Choice(["markdown", "jsonl"], case_sensitive=False),
    help="By default Markdown, or JSON Lines for a .jsonl file.",
)
@click.option("--json", "form", flag_value="jsonl", help="The same as --format jsonl.")
@click.option("--output", "-o", type=click.Path(), help="A new file. By default, stdout.")
@click.option("--no-redact", is_flag=True, help="Keep secrets, home paths and host names.")
@click.option("--dry-run", is_flag=True, help="Only show what would be removed.")
@click.option("--yes", is_flag=True, help="At a terminal, do not ask before writing the file.")
@team_option
def export_command(
    kind: str,
    which: str | None,
    form: str | None,
    output: str | None,
    no_redact: bool,
    dry_run: bool,
    yes: bool,
    team: str | None,
) -> None:
    """Write a task, thread, room or team as Markdown or JSON Lines.

    Secrets, home paths and host names are removed, and listed on stderr before anything is
    written. No detector finds every secret, so read the result before you publish it.
    """
    import tempfile

    from relayd.export.markdown import markdown
    from relayd.export.redaction import Redactor

    if output and os.path.lexists(output):
        raise Refused(f"{output} exists already.", "Name a new file.")
    node = open_node()
    as_lines = form == "jsonl" or (form is None and (output or "").lower().endswith(".jsonl"))
    redactor = None if no_redact else Redactor(node)
    with tempfile.TemporaryFile(dir=node.home.path) as draft:
        for record in _records(node, kind, which, team):
            record = redactor.clean(record) if redactor else record
            draft.write(
                msgspec.json.encode(record) + b"\n" if as_lines else markdown(record).encode()
            )
        removed = redactor.removed() if redactor else []
        for each in removed:
            remark(
                f"Removed ({each.count:,}) {each.kind}: {one_line(each.found)} -> {each.becomes}"
            )
        if not removed:
            remark("Nothing was removed.")
        asks = output and os.isatty(0) and os.isatty(2) and not yes
        if dry_run or (asks and not click.confirm(f"Write {output}?", default=True, err=True)):
            return
        draft.seek(0)
        chunks = iter(lambda: draft.read(_CHUNK_BYTES), b"")
        if output:
            with open(output, "xb") as file:
                file.writelines(chunks)
        else:
            for chunk in chunks:
                write(chunk)

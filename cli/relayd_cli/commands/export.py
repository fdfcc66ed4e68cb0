"""The `export` command writes out a task, thread, room or team."""

import os

import click

from relayd.common.text import one_line, pluralize
from relayd_cli.options import open_node, team_option, this_caller
from relayd_cli.output import print_stderr, write_output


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
    from relayd.export.exporter import ExportRequest, prepare_export

    request = ExportRequest(kind=kind, id=which, format=form, file=output, redact=not no_redact)
    with prepare_export(open_node(), this_caller(team), request) as export:
        for each in export.removed:
            print_stderr(
                f"Removed ({each.count:,}) {each.kind}: {one_line(each.found)} -> {each.becomes}"
            )
        if not export.removed:
            print_stderr("Nothing was removed.")
        if export.attachments:
            print_stderr(
                f"The export names {pluralize(export.attachments, 'attached file')}, and holds "
                "none. `relayd file get ID` writes them, with nothing removed."
            )
        asks = output and os.isatty(0) and os.isatty(2) and not yes
        if dry_run or (asks and not click.confirm(f"Write {output}?", default=True, err=True)):
            return
        if output:
            export.save(output)
        else:
            for chunk in export.chunks():
                write_output(chunk)

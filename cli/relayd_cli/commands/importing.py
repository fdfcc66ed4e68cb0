"""The `import` command brings in another tool's mail."""

from typing import TYPE_CHECKING

import click

from relayd.common.home import Home
from relayd_cli.options import complete_team, json_option
from relayd_cli.output import print_outcome, print_stderr, print_value
from relayd_cli.progress import progress_bar

if TYPE_CHECKING:
    from relayd.links.model import Synced
    from relayd.store.node import Node


@click.command("import")
@click.argument("tool", type=click.Choice(["agmsg", "hcom", "roundtable"], case_sensitive=False))
@click.argument("path", type=click.Path(readable=False))
@click.option("--dry-run", is_flag=True, help="Print the same report, and change nothing.")
@click.option(
    "--team",
    envvar="RELAYD_TEAM",
    metavar="TEAM",
    shell_complete=complete_team,
    help="agmsg: only this team. The others: the team to import into. [env: RELAYD_TEAM]",
)
@json_option
def import_command(tool: str, path: str, dry_run: bool, team: str | None, as_json: bool) -> None:
    """Bring in another tool's teams and mail.

    PATH is usually ~/.agents/skills/agmsg, ~/.hcom, or the project that holds .roundtable. It is
    only read, and may be in use. Nobody is woken. Running this again adds only what is new.
    """
    from relayd.importing.importer import import_history
    from relayd.importing.preparation import open_for_import, sync_before_import
    from relayd.importing.report import describe

    with open_for_import(Home.from_environment(), dry_run) as node:
        for warning in sync_before_import(node, _sync, dry_run):
            print_stderr(warning)
        with progress_bar() as progress:
            report = import_history(node, tool, path, team=team, dry_run=dry_run, progress=progress)
    (print_value if dry_run else print_outcome)(as_json, report, describe(report))
    if dry_run:
        print_stderr("This was a dry run, so nothing was changed.")


def _sync(node: "Node", timeout: float) -> "Synced":
    from relayd_cli.sync_runner import sync

    return sync(node, timeout)

import os
import tempfile
from contextlib import ExitStack, closing
from typing import TYPE_CHECKING

import click

from relayd.home import Home
from relayd_auth.errors import TimedOut
from relayd_cli.options import complete_team, json_option, open_node
from relayd_cli.output import remark, result
from relayd_cli.progress import progress_bar

if TYPE_CHECKING:
    from relayd.node import Node

_SYNC_S = 120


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
    from relayd.importing.report import describe
    from relayd.node import Node

    with ExitStack() as cleanup:
        if dry_run and not os.path.exists(Home.from_environment().key):
            scratch = Home(cleanup.enter_context(tempfile.TemporaryDirectory()))
            node = cleanup.enter_context(closing(Node.open(scratch)))
        else:
            node = open_node()
        _hear_from_peers(node, dry_run)
        with progress_bar() as progress:
            report = import_history(node, tool, path, team=team, dry_run=dry_run, progress=progress)
    result(as_json, report, describe(report))
    if dry_run:
        remark("This was a dry run, so nothing was changed.")


def _hear_from_peers(node: "Node", dry_run: bool) -> None:
    """So that what they imported, and their seats, are known."""
    if not any(readers - {node.me} for readers in node.readers().values()):
        return
    if dry_run:
        remark("A dry run does not sync; run `relayd sync` first to count what peers imported.")
        return
    from relayd_cli.syncing import sync

    try:
        links = sync(node, _SYNC_S).links
    except TimedOut as error:
        remark(f"{error.cause} What peers imported too is shown once.")
        return
    for peer in sorted({e.peer for e in links} - {e.peer for e in links if e.state == "up"}):
        remark(f"{peer} was not reached. What it imported too is shown once when you next sync.")

"""The `search` command finds messages."""

import click

from relayd.search.finding import format_hit
from relayd.search.operations import SearchQuery, search
from relayd_cli.options import (
    as_option,
    complete_team,
    json_option,
    limit_option,
    open_node,
    this_caller,
)
from relayd_cli.output import print_json_array, print_line, print_stderr
from relayd_cli.progress import progress_bar


# With no short option at all, click passes `-word` on whole.
@click.command(
    "search", context_settings={"ignore_unknown_options": True, "help_option_names": ["--help"]}
)
@click.argument("words", metavar="QUERY", nargs=-1, required=True)
@limit_option(20)
@click.option(
    "--team",
    envvar="RELAYD_TEAM",
    metavar="TEAM",
    shell_complete=complete_team,
    help="Only this team, instead of all. [env: RELAYD_TEAM]",
)
@as_option
@json_option
def search_command(
    words: tuple[str, ...], limit: int, team: str | None, seat: str | None, as_json: bool
) -> None:
    """Find messages in all teams, newest first. Marks nothing.

    \b
    word "a phrase" src/app.py   in the subject, summary or body
    from:SEAT to:SEAT to:@TAG    team:TEAM node:NODE subject:WORD
    after:7d before:2026-09-01   id:ID thread:ID is:unread
    -word -from:SEAT             without these
    """
    if words == ("-h",):
        return print_line(click.get_current_context().get_help())
    node, request = open_node(), SearchQuery(q=" ".join(words), team=team, limit=limit)
    with progress_bar() as bar:
        hits = search(node, this_caller(team, seat), request, progress=bar)
    if as_json:
        return print_json_array(hits)
    shown = 0
    for hit in hits:
        print_line(format_hit(hit))
        shown += 1
    if not shown:
        print_stderr(f"No message matches {request.q!r}.")
    elif shown == limit:
        print_stderr(f"These are the newest {limit}; --limit 0 shows all.")
    return None

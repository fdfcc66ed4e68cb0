from contextlib import suppress

import click

from relayd.search.finding import in_brief, search
from relayd.seats.caller import identify, is_person
from relayd.teams.directory import chosen_teams
from relayd_auth.errors import RelaydError
from relayd_cli.options import (
    as_option,
    complete_team,
    json_option,
    limit_option,
    open_node,
    this_caller,
)
from relayd_cli.output import remark, say, say_json_array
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
        return say(click.get_current_context().get_help())
    node, query, reader = open_node(), " ".join(words), None
    if "is:" in query.lower():
        caller = this_caller(team, seat)
        with suppress(*([] if seat else [RelaydError])):  # anyone may search, with a seat or not
            reader = identify(node, caller) if seat or not is_person(node, caller) else None
    with progress_bar() as bar:
        hits = search(node, chosen_teams(node, team), query, limit, reader=reader, progress=bar)
    if as_json:
        return say_json_array(hits)
    shown = 0
    for hit in hits:
        say(in_brief(hit))
        shown += 1
    if not shown:
        remark(f"No message matches {query!r}.")
    elif shown == limit:
        remark(f"These are the newest {limit}; --limit 0 shows all.")
    return None

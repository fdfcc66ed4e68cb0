"""This module decides which teams a caller searches, and whose mail `is:unread` and `me` mean."""

from collections.abc import Iterator
from contextlib import suppress
from typing import Annotated

import msgspec

from relayd.common import schema_types
from relayd.common.progress import Progress, no_progress
from relayd.search import finding
from relayd.search.query import MAX_QUERY, parse
from relayd.seats.caller import Actor, Caller, identify, is_person, team_of
from relayd.store.node import Node
from relayd.teams.directory import select_teams
from relayd_auth.errors import RelaydError


class SearchQuery(schema_types.Request, kw_only=True):
    q: Annotated[
        str, schema_types.max_characters(MAX_QUERY), msgspec.Meta(description="See docs/search.md.")
    ]
    team: str | None = None
    limit: schema_types.Limit = 50
    older_than: Annotated[
        str | None, msgspec.Meta(description="The id of the last hit of the page before.")
    ] = None
    timezone: Annotated[
        str | None, msgspec.Meta(description="Of the query's dates. By default, the node's.")
    ] = None


def search(
    node: Node,
    caller: Caller,
    request: SearchQuery,
    *,
    needs_seat: bool = False,
    progress: Progress = no_progress,
) -> Iterator[finding.Hit]:
    """A granted key searches only its own team. Others search the one named, or else all."""
    has_key = caller.granted_seat is not None
    reader = identify(node, caller) if has_key or needs_seat else _reader(node, caller, request.q)
    teams = [team_of(node, caller)] if has_key else select_teams(node, request.team)
    return finding.search(
        node,
        teams,
        request.q,
        request.limit,
        reader=reader,
        timezone=request.timezone,
        older_than=request.older_than,
        progress=progress,
    )


def _reader(node: Node, caller: Caller, query: str) -> Actor | None:
    if not any(term.field == "is" or term.value.lower() == "me" for term in parse(query)):
        return None
    if caller.seat:
        return identify(node, caller)
    with suppress(RelaydError):  # anyone may search, with a seat or not
        return None if is_person(node, caller) else identify(node, caller)
    return None

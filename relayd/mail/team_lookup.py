"""This module decides which team a command means when it is given the id of a message."""

from collections.abc import Sequence
from contextlib import suppress

import msgspec

from relayd.mail.messages import locate, locate_in
from relayd.seats.caller import Actor, Caller, identify, team_of
from relayd.store.node import Node
from relayd.teams.directory import Team, team_by_id, team_names
from relayd_auth.errors import BadInput, NotFound


def team_of_message(node: Node, caller: Caller, message: str) -> Team:
    """The team given with --team; else the caller's usual one if it has the message; else any."""
    if caller.has_chosen_team:
        return team_of(node, caller)
    with suppress(NotFound, BadInput):
        usual = team_of(node, caller)
        locate_in(usual, message)
        return usual
    return team_by_id(node, locate(node, message).team)


def ids_by_team(node: Node, caller: Caller, messages: Sequence[str]) -> list[list[str]]:
    if caller.team_is_fixed or len(team_names(node)) < 2:
        return [list(messages)]
    groups: dict[bytes, list[str]] = {}
    for each in messages:
        groups.setdefault(team_of_message(node, caller, each).id, []).append(each)
    return list(groups.values())


def actor_for_message(node: Node, caller: Caller, *messages: str | None) -> Actor:
    """Who the caller is in the team of the first message that is named."""
    message = next(filter(None, messages), None)
    if message and not caller.team_is_fixed and len(team_names(node)) > 1:
        caller = msgspec.structs.replace(
            caller, team=team_of_message(node, caller, message).id.hex()
        )
    return identify(node, caller)

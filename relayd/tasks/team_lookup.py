"""These functions find the team and the actor that a caller means when it names a task."""

from contextlib import suppress

import msgspec

from relayd.seats.caller import Actor, Caller, caller_for_seats, identify, is_agent, team_of
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.tasks.requests import Edit
from relayd.tasks.updates import system_actor
from relayd.tasks.views import locate
from relayd.teams.directory import Team, find_team, team_by_id, team_names
from relayd_auth.errors import NotFound


def caller_for_task(node: Node, caller: Caller, task: str | None) -> Caller:
    """Use the team given with --team; else that of RELAYD_TEAM if it has the task; else any."""
    if task is None or caller.has_chosen_team or len(team_names(node)) < 2:
        return caller
    team = None
    if caller.team:
        with suppress(NotFound):
            _, team = locate(node, task, find_team(node, caller.team).id)
    return msgspec.structs.replace(caller, team=(team or locate(node, task)[1]).hex())


def team_of_task(node: Node, caller: Caller, task: str) -> Team:
    """Looking at a task needs no seat."""
    named = caller_for_task(node, caller, task).team
    return find_team(node, named) if named else team_by_id(node, locate(node, task)[1])


def actor_for_task(node: Node, caller: Caller, task: str | None) -> Actor:
    return identify(node, caller_for_task(node, caller, task))


def actor_for_new_task(node: Node, caller: Caller, new: Edit) -> Actor:
    """A task joins the team of its first dependency, or else of its assignee.

    A script that runs the command may add one with no seat. Other interfaces fix the team, and
    need a seat.
    """
    caller = caller_for_task(node, caller, next(iter(new.after), None))
    caller = caller_for_seats(node, caller, [new.assignee] if new.assignee else [])
    if caller.team_is_fixed or caller.seat or caller.has_terminal or is_agent(node, caller):
        return identify(node, caller)
    return system_actor(Seats(team_of(node, caller)))

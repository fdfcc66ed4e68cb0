"""This module frees tasks whose agent has ended, or whose seat or node was removed."""

from collections.abc import Callable, Iterator
from functools import partial

from relayd.seats import bindings
from relayd.seats.caller import Actor
from relayd.seats.directory import Seats
from relayd.seats.events import PERSON_SUFFIX
from relayd.store.node import Node
from relayd.tasks.audiences import is_on_removed_node
from relayd.tasks.model import TaskFields
from relayd.tasks.tables import Task, distinct, load_task
from relayd.tasks.updates import record_change, system_actor
from relayd.teams.directory import Team, all_teams

_OPEN = "tasks INDEXED BY tasks_by_audience WHERE team = ? AND state NOT IN ('done', 'cancelled')"
_HELD = "tasks INDEXED BY tasks_held WHERE team = ? AND claim IS NOT NULL"


def without_assignee(task: Task) -> TaskFields:
    """A task that was meant for one seat becomes anyone's."""
    return TaskFields() if (task.fields.audience or "@")[0] == "@" else TaskFields(audience="")


def _of_ended_agents(team: Team) -> Iterator[Callable[[], object]]:
    """Only this node judges its own agents, so a machine that is away is never taken for dead."""
    node, generation = team.node, 0
    rows = "tasks INDEXED BY tasks_of_agents WHERE team = ? AND node = ? AND generation"
    first = f"SELECT min(generation) FROM {rows} > ?"
    while generation := node.db.value(first, team.id, node.me, generation):
        held = bindings.by_generation(node, generation)
        if held is None or held.ended or bindings.is_gone(node.home, held.process):
            if held and not held.left_task:
                yield partial(bindings.change, node, generation, left_task=True)
            seats = Seats(team)
            query = f"SELECT id, seat FROM {rows} = ?"
            for task, name in node.db.rows(query, team.id, node.me, generation):
                if seat := seats.get(name, node.me):
                    yield partial(_abandon, Actor(seats, seat), task)


def _of_removed_holders(team: Team) -> Iterator[Callable[[], object]]:
    """Any member frees those of a removed node. A seat that is taken over keeps its tasks."""
    node, seats = team.node, Seats(team)
    first, key = f"SELECT min(node) FROM {_HELD} AND node > ?", b""
    while key := node.db.value(first, team.id, key):
        for name in distinct(node, "seat", f"{_HELD} AND node = ?", team.id, key):
            who, now_on = name.removesuffix(PERSON_SUFFIX), seats.current_node(name, key)
            if now_on not in team.members:
                gone = "has left" if team.roster[key].has_left else "was removed"
                why = f"{who}@{team.node_name(key)} held it; its node {gone}"
            elif now_on == node.me and (seat := seats.get(name, now_on)) and not seat.is_open:
                why = f"{who} held it, and was removed"
            else:
                continue
            query = f"SELECT id FROM {_HELD} AND node = ? AND seat = ?"
            for task in node.db.column(query, team.id, key, name):
                yield partial(_abandon, system_actor(seats), task, why)


def _of_removed_assignees(team: Team) -> Iterator[Callable[[], object]]:
    if len(team.members) == len(team.roster):
        return
    node, seats = team.node, Seats(team)
    for audience in distinct(node, "audience", _OPEN, team.id):
        if is_on_removed_node(seats, audience):
            why = "Its assignee's node was removed, so it is anyone's."
            query = f"SELECT id FROM {_OPEN} AND audience = ?"
            for task in node.db.column(query, team.id, audience):
                yield partial(
                    record_change,
                    system_actor(seats),
                    task,
                    fields=TaskFields(audience=""),
                    note=why,
                )


def _abandon(actor: Actor, task_id: bytes, note: str = "") -> None:
    task = load_task(actor.node, task_id)
    assert task.holder
    record_change(
        actor,
        task_id,
        move="abandon",
        claim=task.holder.id,
        fields=without_assignee(task),
        note=note,
    )


def pending_releases(node: Node) -> Iterator[Callable[[], object]]:
    for team in all_teams(node):
        if node.me in team.members:
            yield from _of_ended_agents(team)
            yield from _of_removed_holders(team)
            yield from _of_removed_assignees(team)


def release_abandoned(node: Node) -> None:
    if any(pending_releases(node)):
        with node.transaction():
            for free in pending_releases(node):
                free()

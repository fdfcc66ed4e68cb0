"""This module defines what an export holds: one record for each message, task and room."""

from collections.abc import Iterable, Iterator
from typing import Any

import msgspec

from relayd.mail import messages
from relayd.mail.messages import Message
from relayd.rooms import posts
from relayd.rooms.directory import Room, find_room, rooms_of
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.tasks import views
from relayd.teams.directory import Team, team_by_id

ExportRecord = dict[str, Any]


def _messages(found: Iterable[Message]) -> Iterator[ExportRecord]:
    for message in found:
        # One that was cut from the first line could end in half a secret, which no detector knows.
        if message.subject.endswith("…"):
            message.subject = message.subject.rpartition(" ")[0] + " …"
        yield {"type": "message"} | msgspec.to_builtins(message)


def _task(seats: Seats, task: bytes) -> ExportRecord:
    record: ExportRecord = {"type": "task"} | msgspec.to_builtins(views.describe(seats, task))
    return record


def _room(node: Node, room: Room) -> Iterator[ExportRecord]:
    yield {"type": "room", "id": room.id.hex(), "name": room.name}
    yield from _messages(posts.latest(node, room, 0))


def of_task(node: Node, prefix: str) -> Iterator[ExportRecord]:
    task, team = views.locate(node, prefix)
    yield _task(Seats(team_by_id(node, team)), task)


def of_thread(node: Node, prefix: str) -> Iterator[ExportRecord]:
    yield from _messages(messages.thread(node, prefix))


def of_room(node: Node, name: str, team: Team | None) -> Iterator[ExportRecord]:
    yield from _room(node, find_room(node, name, team.id if team else None))


def of_team(team: Team) -> Iterator[ExportRecord]:
    node, seats = team.node, Seats(team)
    yield {"type": "team", "name": team.name}
    yield from _messages(messages.history(team, 0))
    for task in node.db.column("SELECT id FROM tasks WHERE team = ? ORDER BY hlc, id", team.id):
        yield _task(seats, task)
    for room in rooms_of(node, team.id):
        yield from _room(node, room)

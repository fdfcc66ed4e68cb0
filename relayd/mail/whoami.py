"""This module describes a seat to whoever holds it."""

import msgspec

from relayd.common.text import pluralize
from relayd.mail.inbox import counts
from relayd.seats.bindings import Binding
from relayd.seats.caller import Actor
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.teams.directory import team_by_id


class SeatIdentity(msgspec.Struct):
    seat: str
    team: str
    node: str
    person: bool
    tags: list[str]
    unread: int
    bound: bool
    harness: str | None
    generation: int | None
    pid: int | None

    def __str__(self) -> str:
        unread = pluralize(self.unread, "unread message")
        return f"You are {self.seat} of the team {self.team}, on {self.node}, with {unread}."


def whoami(actor: Actor) -> SeatIdentity:
    held = actor.binding
    return SeatIdentity(
        seat=actor.address,
        team=actor.team.name,
        node=actor.team.node_name(actor.node.me),
        person=actor.seat.is_person,
        tags=list(actor.seat.tags),
        unread=counts(actor.seats, actor.seat).unread,
        bound=held is not None,
        harness=held.harness if held else None,
        generation=held.generation if held else None,
        pid=held.process.pid if held else None,
    )


def actor_for(node: Node, binding: Binding) -> Actor:
    seats = Seats(team_by_id(node, binding.team))
    seat = seats.get(binding.seat, node.me)
    assert seat
    return Actor(seats, seat, binding)

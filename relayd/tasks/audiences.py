"""This module defines whom a task is for: anyone, the holders of an @tag, a seat's name, or one
mailbox.
"""

from relayd.seats.directory import Seat, Seats
from relayd.seats.events import PERSON_SUFFIX
from relayd.seats.manage import EVERYONE, parse_tag
from relayd.tasks.model import TaskFields, mailbox_audience
from relayd_auth.errors import BadInput


def audience_for(seats: Seats, assignee: str | None, tag: str | None) -> TaskFields:
    if assignee and tag:
        raise BadInput("A task has an assignee or a tag, not both.", "Give one of the two.")
    if tag or (assignee and assignee[0] in "@#"):
        return TaskFields(audience=f"@{parse_tag(tag or assignee or '')}")
    if assignee:
        seat = seats.find(assignee)
        mailbox = None if seats.holds_name(seat) else (seat.name, seat.node)
        return TaskFields(audience=seat.name.removesuffix(PERSON_SUFFIX), mailbox=mailbox)
    return TaskFields(audience=None if assignee is None and tag is None else "")


def own_audiences(seats: Seats, seat: Seat) -> list[str]:
    """Format 1 gave a person by name alone, which holds unless an agent's seat has that name."""
    name = seat.name.removesuffix(PERSON_SUFFIX)
    by_name = seats.holds_name(seat) or not seats.holder(name)
    return [name] * by_name + [mailbox_audience(seat.name, key) for key in seats.source_nodes(seat)]


def seat_audiences(seats: Seats, seat: Seat) -> list[str]:
    return [*own_audiences(seats, seat), *(f"@{tag}" for tag in (*seat.tags, EVERYONE))]


def audience_label(seats: Seats, audience: str) -> str:
    name, _, key = audience.partition(" ")
    if key:
        return seats.address(name, bytes.fromhex(key))
    holder = seats.holder(name)
    return seats.address(name, holder.node) if holder else name


def seats_named_in(seats: Seats, audience: str) -> list[Seat]:
    """The open seats, of agents or people, that have the name in it."""
    name = audience.partition(" ")[0].removesuffix(PERSON_SUFFIX)
    return [s for s in (*seats.named(name), *seats.named(name + PERSON_SUFFIX)) if s.is_open]


def is_on_removed_node(seats: Seats, audience: str) -> bool:
    """Whether the seat that it means was on a node that has been removed."""
    name, _, key = audience.partition(" ")
    if key:
        nodes = [seats.current_node(name, bytes.fromhex(key))]
    else:
        nodes = [seat.node for seat in seats_named_in(seats, audience)]
    return bool(nodes) and not any(each in seats.team.members for each in nodes)

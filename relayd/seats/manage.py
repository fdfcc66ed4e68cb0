"""This module adds, tags and moves this node's seats."""

from collections.abc import Iterable

from relayd.common import next_steps
from relayd.common.names import parse_foreign_name, parse_name
from relayd.seats.directory import Seat, Seats, exact_address
from relayd.seats.events import MAX_TAGS, PERSON_SUFFIX, SeatChanged, SeatRenamed
from relayd.store.node import Node
from relayd.teams.directory import Team, team_by_id
from relayd_auth.errors import BadInput, Refused, TooLarge

EVERYONE = "all"
RELAYD = "relayd"  # the sender of what relayd itself has to say


def _strip_tag_prefix(tag: str) -> str:
    return tag.strip().removeprefix("@").removeprefix("#")


def parse_tag(text: str) -> str:
    """For a tag that is addressed, which another node may have chosen."""
    return parse_foreign_name(_strip_tag_prefix(text), "tag")


def _with_tags(
    held: Iterable[str], added: Iterable[str], dropped: Iterable[str] = ()
) -> tuple[str, ...]:
    new = (parse_name(_strip_tag_prefix(text), "tag") for text in added)
    tags = tuple(sorted({*held, *new} - set(map(parse_tag, dropped))))
    if EVERYONE in tags:
        raise BadInput("@all is built in, and reaches every seat.", "Choose another tag.")
    if len(tags) > MAX_TAGS:
        raise TooLarge(f"A seat may have {MAX_TAGS} tags.", "Remove some with `relayd seat untag`.")
    return tags


def current_seats(node: Node, team: Team) -> Seats:
    """The seats as they are inside the current transaction."""
    fresh = team_by_id(node, team.id)
    fresh.require_membership()
    return Seats(fresh)


def parse_seat_name(text: str) -> str:
    if (name := parse_name(text, "seat")) == RELAYD:
        raise BadInput(f"The name {RELAYD} is kept for relayd's own mail.", "Choose another name.")
    return name


def add_seat(team: Team, name: str, tags: Iterable[str] = (), *, takeover: bool = False) -> Seat:
    """Open a mailbox here. Adding one that is here already only adds the tags."""
    node, asked = team.node, parse_seat_name(name)
    with node.transaction():
        seats = current_seats(node, team)
        own = seats.on_node(asked, node.me)
        holder = seats.reached_by(own.label if own and own.is_open else asked)
        name = holder.name if holder else own.name if own else asked
        label = holder.label if holder else seats.label(name, node.me)
        if holder and holder.node != node.me and not takeover:
            raise Refused(
                f"The seat {label} lives on {seats.team.node_name(holder.node)}.",
                (
                    "Choose another name, or ",
                    next_steps.TAKE_OVER,
                    " to move it here with its unread mail.",
                ),
            )
        if seats.get(name + PERSON_SUFFIX, node.me):
            raise Refused(f"{name} is a person on this node.", "Choose another name.")
        same = seats.get(name, node.me)
        if same and same.is_open and same.label != label:
            raise Refused(
                f"{label} and this node's seat {same.label} were both made as {name}, so they "
                "cannot live on one node.",
                "Choose another name.",
            )
        elsewhere = [
            s for s in seats.named(name) if s.node != node.me and s.is_open and s.label == label
        ]
        takes = tuple(seat.claim for seat in elsewhere) if takeover else ()
        tags = _with_tags(holder.tags if holder else (), tags)
        if takes or holder is None or tags != holder.tags:
            node.record(team.id, SeatChanged(name, tags=tags, claims=holder is None, takes=takes))
        if label != seats.label(name, node.me):
            node.record(team.id, SeatRenamed(name, label))
        return current_seats(node, team).find(exact_address(name, node.me))


def person_seat(team: Team, user: str) -> Seat:
    """The mailbox of a person on this node, which is made on first use."""
    node, name = team.node, user + PERSON_SUFFIX
    if seat := Seats(team).get(name, node.me):
        return seat
    with node.transaction():
        team.require_membership()
        node.record(team.id, SeatChanged(name, claims=True))
        return current_seats(node, team).find(exact_address(name, node.me))


def local_seat(seats: Seats, address: str) -> Seat:
    """A mailbox of this node, even one whose name another node holds."""
    me = seats.team.node.me
    seats.team.require_membership()  # or a removed node would hear only that the seat is unknown
    seat = seats.find_here_first(address)
    if seat.node != me:
        raise Refused(
            f"The seat {address} lives on {seats.team.node_name(seat.node)}, not on this node.",
            f"Run this on {seats.team.node_name(seat.node)}. `relayd history` shows the team's "
            "mail on any node.",
        )
    return seat


def retag(team: Team, name: str, *, add: Iterable[str] = (), drop: Iterable[str] = ()) -> None:
    node = team.node
    with node.transaction():
        seat = local_seat(current_seats(node, team), name)
        tags = _with_tags(seat.tags, add, drop)
        if tags != seat.tags:
            node.record(team.id, SeatChanged(seat.name, tags=tags))

"""Adding, tagging, moving and removing this node's seats."""

from collections.abc import Iterable

from relayd.names import parse_name
from relayd.node import Node
from relayd.seats.directory import Seat, Seats, exact_address
from relayd.seats.events import MAX_TAGS, PERSON_MARK, SeatChanged
from relayd.teams.directory import Team, team_by_id
from relayd_auth.errors import BadInput, Refused, TooLarge

EVERYONE = "all"
RELAYD = "relayd"  # the sender of what relayd itself has to say


def parse_tag(text: str) -> str:
    return parse_name(text.strip().removeprefix("@").removeprefix("#"), "tag")


def _parse_tags(texts: Iterable[str]) -> tuple[str, ...]:
    tags = tuple(sorted(set(map(parse_tag, texts))))
    if EVERYONE in tags:
        raise BadInput("@all is built in, and reaches every seat.", "Choose another tag.")
    if len(tags) > MAX_TAGS:
        raise TooLarge(f"A seat may have {MAX_TAGS} tags.", "Remove some with `relayd seat untag`.")
    return tags


def _seats(node: Node, team: Team) -> Seats:
    """The seats as they are inside the current transaction."""
    fresh = team_by_id(node, team.id)
    fresh.require_membership()
    return Seats(fresh)


def add_seat(team: Team, name: str, tags: Iterable[str] = (), *, takeover: bool = False) -> Seat:
    """Open a mailbox here. Adding one that is here already only adds the tags."""
    node, name = team.node, parse_name(name, "seat")
    if name == RELAYD:
        raise BadInput(f"The name {RELAYD} is kept for relayd's own mail.", "Choose another name.")
    with node.transaction():
        seats = _seats(node, team)
        holder = seats.holders.get(name)
        if holder and holder.node != node.me and not takeover:
            raise Refused(
                f"The seat {name} lives on {seats.team.node_name(holder.node)}.",
                "Choose another name, or add --takeover to move it here with its unread mail.",
            )
        if seats.get(name + PERSON_MARK, node.me):
            raise Refused(f"{name} is a person on this node.", "Choose another name.")
        elsewhere = [s for s in seats.named(name) if s.node != node.me and s.is_open]
        takes = tuple(seat.claim for seat in elsewhere) if takeover else ()
        tags = _parse_tags([*tags, *(holder.tags if holder else ())])
        if takes or holder is None or tags != holder.tags:
            node.record(team.id, SeatChanged(name, tags=tags, claims=holder is None, takes=takes))
        return _seats(node, team).find(exact_address(name, node.me))


def person_seat(team: Team, user: str) -> Seat:
    """The mailbox of a person on this node, which is made on first use."""
    node, name = team.node, user + PERSON_MARK
    if seat := Seats(team).get(name, node.me):
        return seat
    with node.transaction():
        team.require_membership()
        node.record(team.id, SeatChanged(name, claims=True))
        return _seats(node, team).find(exact_address(name, node.me))


def local_seat(seats: Seats, address: str) -> Seat:
    """A mailbox of this node, even one whose name another node holds."""
    me = seats.team.node.me
    seats.team.require_membership()  # or a removed node would hear only that the seat is unknown
    seat = seats.find(address)
    own = seats.get(seat.name, me)
    if seat.node != me and ("@" in address or own is None or not own.is_open):
        raise Refused(
            f"The seat {address} lives on {seats.team.node_name(seat.node)}, not on this node.",
            f"Run this there, or move the seat with `relayd seat add {address} --takeover`.",
        )
    return own or seat


def retag(team: Team, name: str, *, add: Iterable[str] = (), drop: Iterable[str] = ()) -> None:
    node = team.node
    with node.transaction():
        seat = local_seat(_seats(node, team), name)
        tags = _parse_tags({*seat.tags, *map(parse_tag, add)} - set(map(parse_tag, drop)))
        if tags != seat.tags:
            node.record(team.id, SeatChanged(seat.name, tags=tags))


def remove_seat(team: Team, name: str) -> Seat:
    """Its mail stays in the history, and is unread again if the seat is added back here."""
    node = team.node
    with node.transaction():
        seat = local_seat(_seats(node, team), name)
        if seat.is_person:
            raise Refused(f"{name} is a person, not a seat that was added.", "Leave it as it is.")
        node.record(team.id, SeatChanged(seat.name, is_open=False))
        return seat

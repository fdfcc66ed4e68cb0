"""This module keeps each policy rule with the seat that it was written for, through renames.

Requests and rules name a seat by its first name, so a rename neither loses a right nor gains one.
"""

from collections.abc import Iterator
from itertools import product

from msgspec.structs import replace

from relayd.seats.directory import Seats
from relayd.seats.events import PERSON_SUFFIX
from relayd.store.node import Node
from relayd.teams.directory import team_by_id
from relayd_auth.policy import ANY, OWNER_OPERATIONS, AccessRequest


def _seats(node: Node, pattern: AccessRequest) -> Seats:
    return Seats(team_by_id(node, bytes.fromhex(pattern.team)))


def with_first_names(node: Node, pattern: AccessRequest) -> AccessRequest:
    """A later name of a sender means that one seat, so it also settles the sender's node."""
    if pattern.team == ANY:
        return pattern
    seats = _seats(node, pattern)
    if target := seats.on_node(pattern.target, node.me):
        pattern = replace(pattern, target=target.name)
    if pattern.op in OWNER_OPERATIONS or seats.named(pattern.seat + PERSON_SUFFIX):
        return pattern
    if pattern.node == ANY:
        sender = seats.reached_by(pattern.seat)
    else:
        sender = seats.on_node(pattern.seat, bytes.fromhex(pattern.node))
    if sender and sender.name != pattern.seat:
        return replace(pattern, seat=sender.name, node=sender.node.hex())
    return pattern


def with_current_names(node: Node, pattern: AccessRequest) -> AccessRequest:
    if pattern.team == ANY:
        return pattern
    seats = _seats(node, pattern)
    if pattern.node != ANY:
        pattern = replace(pattern, seat=seats.label(pattern.seat, bytes.fromhex(pattern.node)))
    return replace(pattern, target=seats.label(pattern.target, node.me))


def under_later_names(node: Node, request: AccessRequest) -> Iterator[AccessRequest]:
    """The same request under each other name that its seats have had."""
    seats = _seats(node, request)
    senders = [request.seat, *seats.later_names(request.seat, bytes.fromhex(request.node))]
    targets = [request.target, *seats.later_names(request.target, node.me)]
    for sender, target in list(product(senders, targets))[1:]:
        yield replace(request, seat=sender, target=target)

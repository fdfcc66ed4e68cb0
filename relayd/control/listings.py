"""This module lists a node's agent definitions, seat history or worktrees, here or for a member."""

import re
from datetime import datetime
from typing import Annotated, Any

import msgspec

from relayd.access import policy
from relayd.access.policy import PolicyDecision
from relayd.common.dates import parse_since
from relayd.common.names import SHORT_ID, id_range
from relayd.common.schema_types import Request, about
from relayd.control.actions import Listing, ListKind, Result, WireRequest
from relayd.control.definitions import DefinitionSummary, list_definitions
from relayd.seats.caller import (
    Caller,
    binding_of,
    caller_for_seats,
    identify,
    refuse_agents,
    team_of,
    user_name,
)
from relayd.seats.directory import Seats
from relayd.seats.events import PERSON_SUFFIX
from relayd.seats.history import BindingSummary, history_since
from relayd.store.node import Node
from relayd.tasks.worktrees import Worktree, list_worktrees
from relayd.teams.directory import Team, select_teams, team_by_id
from relayd_auth.errors import BadInput, NotFound, RelaydError, TooLarge
from relayd_auth.policy import ANY, AccessRequest

ROW_TYPES: dict[ListKind, Any] = {
    "agents": list[DefinitionSummary],
    "history": list[BindingSummary],
    "worktrees": list[Worktree],
}
_MAX_BYTES = 900_000  # so that an answer always fits a signal


class ListingQuery(Request, kw_only=True):
    """Only seat history takes these."""

    seat: str | None = None
    since: Annotated[str | None, about("Such as 12h, 22:00 or yesterday.", "TIME")] = None
    limit: Annotated[int, msgspec.Meta(ge=0, le=2**62, description="0 is all.")] = 50


class ListingOrder(msgspec.Struct, frozen=True):
    """An order says which node is asked for which list, and in whose name."""

    team: bytes
    node: bytes
    node_name: str
    sender: str
    listing: Listing

    def wire_request(self) -> WireRequest:
        return WireRequest(self.sender, self.listing.seat or ANY, 0, 15, self.listing)


def order_for(
    node: Node, caller: Caller, kind: ListKind, where: str | None, query: ListingQuery
) -> ListingOrder:
    """With no node named, it is the seat's node, or else this one."""
    team = _team_with(node, caller, where, query.seat)
    key, name = team.find_node(where) if where else node.me, None
    if query.seat:
        seats = Seats(team)
        if where and "@" not in query.seat:
            seat = seats.find(f"{query.seat}@{key.hex()}")
        else:
            seat = seats.find_here_first(query.seat)
        if where and seat.node != key:
            raise BadInput(f"{query.seat} is not on {where}.", "Name the node only once.")
        key, name = seat.node, seat.name
    since_ms = parse_since(query.since, node.now_ms())
    listing = Listing(kind=kind, seat=name, since_ms=since_ms, limit=query.limit)
    sender = ""
    if key != node.me:
        team.require_membership()
        sender = _sender(node, msgspec.structs.replace(caller, team=team.id.hex()))
    return ListingOrder(team.id, key, team.node_name(key), sender, listing)


def _team_with(node: Node, caller: Caller, where: str | None, seat: str | None) -> Team:
    """A node or seat that is in only one of the teams needs no --team."""

    def has_it(team: Team) -> bool:
        try:
            return team.find_node(where or "") in team.members
        except NotFound:
            return False

    if where and not (caller.team or binding_of(node, caller)):
        shared = list(filter(has_it, select_teams(node, None)))
        if len(shared) == 1:
            return shared[0]
    return team_of(node, caller_for_seats(node, caller, [seat] if seat else []))


def _sender(node: Node, caller: Caller) -> str:
    """A script with no seat asks in its user's name."""
    held = binding_of(node, caller)
    if caller.seat or (held and held.ended != "released"):
        return identify(node, caller).seat.name
    refuse_agents(node, caller, "ask another node without a seat")
    return user_name() + PERSON_SUFFIX


def decide_listing(node: Node, asker: AccessRequest, listing: Listing) -> PolicyDecision:
    """Who may peek may list. So may who may spawn, unless a rule denies the peek."""
    # A rule for one seat opens only that seat's history, whatever target the request names.
    target = listing.seat if listing.kind == "history" and listing.seat else ANY
    asker = msgspec.structs.replace(asker, target=target)
    decisions = [policy.decide(node, msgspec.structs.replace(asker, op="peek"))]
    if not _is_forbidden(decisions[0]):
        decisions.append(policy.decide(node, msgspec.structs.replace(asker, op="spawn")))
        if allowed := next((each for each in decisions if each.effect == "allow"), None):
            return allowed
        team = team_by_id(node, bytes.fromhex(asker.team))
        sender = f"{asker.seat}@{team.node_name(bytes.fromhex(asker.node))}"
        return PolicyDecision(
            "deny",
            f"No rule allows {sender} to peek or spawn, which a list of {listing.kind} needs.",
            f"The owner of {node.name} can run there: "
            f"relayd policy add allow --op peek --team {team.name} --from {sender}",
            by_default=True,
        )
    return decisions[0]


def _is_forbidden(decision: PolicyDecision) -> bool:
    return decision.effect == "deny" and not decision.by_default


def own_rows(node: Node, team: bytes, listing: Listing) -> list[Any]:
    """This runs the owner's shell or Git, so it is no store job."""
    if listing.kind == "agents":
        return list_definitions(node.home)
    if listing.kind == "history":
        return history_since(team_by_id(node, team), listing.seat, listing.limit, listing.since_ms)

    def is_of_team(task: str) -> bool:
        query = "SELECT 1 FROM tasks WHERE id BETWEEN ? AND ? AND +team = ?"
        is_id = re.fullmatch(f"[0-9a-f]{{{SHORT_ID}}}", task)
        return bool(is_id and node.db.value(query, *id_range(task, "task"), team))

    return list(list_worktrees(node, is_of_team))


def answer_listing(node: Node, asker: AccessRequest, listing: Listing) -> Result:
    rows = own_rows(node, bytes.fromhex(asker.team), listing)
    if listing.kind == "history":
        hidden = {
            seat
            for seat in {row.seat for row in rows}
            if _is_forbidden(
                policy.decide(node, msgspec.structs.replace(asker, op="peek", target=seat))
            )
        }
        rows = [row for row in rows if row.seat not in hidden]
    if len(packed := msgspec.json.encode(rows)) > _MAX_BYTES:
        raise TooLarge("The list is too long to send.", "Ask for fewer, or run the command there.")
    return Result(outcome="shown", text=packed.decode())


def decode_rows(order: ListingOrder, text: str) -> list[Any]:
    try:
        rows: list[Any] = msgspec.json.decode(text, type=ROW_TYPES[order.listing.kind])
        for row in rows if order.listing.kind == "history" else ():
            for moment in (row.started_at, row.ended_at or row.started_at):
                datetime.fromisoformat(moment)
    except (ValueError, RecursionError):
        raise RelaydError(
            f"{order.node_name} gave no list that this release can read.",
            f"Run `relayd peer upgrade {order.node_name}`.",
        ) from None
    return rows

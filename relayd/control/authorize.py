"""This module decides whether a request may run now.

It is asked on arrival, and again at the moment of acting.
"""

from collections.abc import Callable

import msgspec

from relayd.access import policy
from relayd.access.policy import PolicyDecision
from relayd.control.actions import Answer, Listing, Spawn, Stop, WireRequest
from relayd.control.listings import decide_listing
from relayd.seats import bindings
from relayd.seats.bindings import Binding
from relayd.seats.directory import Seat, Seats
from relayd.seats.events import PERSON_SUFFIX
from relayd.store.node import Node
from relayd.teams.directory import team_by_id
from relayd_auth.errors import BadInput, NotFound, Refused
from relayd_auth.policy import AccessRequest

Reauthorize = Callable[[Node], Binding | None]  # raises once the request may no longer run


class RequestContext(msgspec.Struct, frozen=True):
    """A context is a request with the team and the node that it is known to come from."""

    team: bytes
    origin: bytes
    request: WireRequest
    # The variables of the shell in which a person or a script of this machine typed it.
    typed_in: dict[str, str] = msgspec.field(default_factory=dict)

    @property
    def seat(self) -> str:
        return self.request.sender.removesuffix(PERSON_SUFFIX)

    @property
    def spawner(self) -> str:
        return f"{self.request.sender}@{self.origin.hex()}"

    def question(self, op: str) -> AccessRequest:
        return AccessRequest(op, self.team.hex(), self.seat, self.origin.hex(), self.request.target)

    def is_from_owner(self, node: Node) -> bool:
        return self.origin == node.me and self.request.sender.endswith(PERSON_SUFFIX)


def agent_seat(seats: Seats, address: str) -> Seat:
    """A person's seat has no agent to act on."""
    seat = seats.find(address)
    if seat.is_person:
        raise BadInput(f"{address} is a person.", "Send them mail instead.")
    return seat


def decide(node: Node, context: RequestContext) -> PolicyDecision:
    request, members = context.request, team_by_id(node, context.team).members
    if context.origin not in members or node.me not in members:
        return PolicyDecision("deny", "The two nodes are no longer in that team together.")
    if context.is_from_owner(node):
        return PolicyDecision("allow", "A person needs no rule on their own machine.")
    if isinstance(request.action, Answer):
        return policy.decide_for_person(
            node, request.action.op, context.team, request.sender, context.origin, request.target
        )
    if isinstance(request.action, Listing):
        return decide_listing(node, context.question("peek"), request.action)
    decision = _by_rules(node, context, request.action.op)
    if isinstance(request.action, Spawn) and request.action.prompt and context.origin != node.me:
        to_poke = _by_rules(node, context, "poke")
        if decision.effect != "deny" and to_poke.effect != "allow":
            reason = f"A prompt from another node needs the right to poke too. {to_poke.reason}"
            return msgspec.structs.replace(to_poke, reason=reason)
    if isinstance(request.action, Stop) and context.origin == node.me:
        held = bindings.latest(node, context.team, request.target)
        forbidden = decision.effect == "deny" and not decision.by_default
        if held and held.spawned_by == context.spawner and not forbidden:
            return PolicyDecision("allow", "An agent may stop what it spawned.")
    return decision


def may_see_screen(node: Node, context: RequestContext) -> bool:
    return context.is_from_owner(node) or _by_rules(node, context, "peek").effect == "allow"


def _by_rules(node: Node, context: RequestContext, op: str) -> PolicyDecision:
    return policy.decide(node, context.question(op))


def resolve_target(node: Node, context: RequestContext) -> Binding | None:
    """The very binding that was meant. A spawn needs a free seat instead, and gets None."""
    request = context.request
    if isinstance(request.action, Answer):  # Its id names one request, or one agent's one prompt.
        return None
    if isinstance(request.action, Listing):
        return None
    name, latest = request.target, bindings.latest(node, context.team, request.target)
    if (latest.generation if latest else 0) != request.generation:
        raise Refused(
            f"Another agent has taken the seat {name} since this was asked, and was left alone.",
            "Ask again if you mean the new one.",
        )
    held = bindings.holder(node, context.team, name)
    seats = Seats(team_by_id(node, context.team))
    if isinstance(request.action, Spawn):
        if (own := seats.on_node(name, node.me)) and own.name != name:
            # The rules were asked about a new seat, and not about this one.
            raise Refused(f"A seat here was renamed to {name}.", "Choose another name.")
        reached = seats.reached_by(seats.label(name, node.me))
        elsewhere = reached is not None and reached.node != node.me
        if held or elsewhere:
            why = (
                "lives on another node"
                if elsewhere
                else "has an agent that is not known to have ended"
            )
            raise Refused(f"The seat {name} {why}.", "Choose another name.")
        return None
    seat = seats.get(name, node.me)
    if held is None or seat is None or not seat.is_open:
        kind = Refused if latest else NotFound
        raise kind(f"No agent is running in the seat {name}.", "`relayd spawn` starts one.")
    if held.process.liveness() != "alive":
        raise Refused(f"The agent in {name} cannot be verified.", "See `relayd status` there.")
    return held


def reauthorize(node: Node, context: RequestContext, *, approved: bool) -> Binding | None:
    now = decide(node, context)
    if now.effect == "deny" or (now.effect == "ask" and not approved):
        raise Refused(f"The request is no longer allowed. {now.reason}", now.next_step)
    return resolve_target(node, context)

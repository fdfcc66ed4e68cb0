"""Whether a request may run now. It is asked on arrival, and again at the moment of acting."""

from collections.abc import Callable

import msgspec

from relayd.control import policy
from relayd.control.actions import Request, Spawn, Stop
from relayd.control.policy import Decision
from relayd.node import Node
from relayd.seats import bindings
from relayd.seats.bindings import Binding
from relayd.seats.directory import Seats
from relayd.seats.events import PERSON_MARK
from relayd.teams.directory import team_by_id
from relayd_auth.errors import NotFound, Refused
from relayd_auth.policy import Question

Check = Callable[[Node], Binding | None]  # raises once the request may no longer run


class Case(msgspec.Struct, frozen=True):
    """A request, with the team and the node that it is known to come from."""

    team: bytes
    origin: bytes
    request: Request

    @property
    def seat(self) -> str:
        return self.request.sender.removesuffix(PERSON_MARK)

    @property
    def spawner(self) -> str:
        return f"{self.request.sender}@{self.origin.hex()}"

    def is_owners(self, node: Node) -> bool:
        return self.origin == node.me and self.request.sender.endswith(PERSON_MARK)


def decide(node: Node, case: Case) -> Decision:
    request, members = case.request, team_by_id(node, case.team).members
    if case.origin not in members or node.me not in members:
        return Decision("deny", "The two nodes are no longer in that team together.")
    if case.is_owners(node):
        return Decision("allow", "A person needs no rule on their own machine.")
    question = Question(
        request.action.op, case.team.hex(), case.seat, case.origin.hex(), request.target
    )
    decision = policy.decide(node, question)
    if isinstance(request.action, Stop) and case.origin == node.me:
        held = bindings.latest(node, case.team, request.target)
        forbidden = decision.effect == "deny" and not decision.by_default
        if held and held.spawned_by == case.spawner and not forbidden:
            return Decision("allow", "An agent may stop what it spawned.")
    return decision


def resolve(node: Node, case: Case) -> Binding | None:
    """The very binding that was meant. A spawn needs a free seat instead, and gets None."""
    request = case.request
    name, latest = request.target, bindings.latest(node, case.team, request.target)
    if (latest.generation if latest else 0) != request.generation:
        raise Refused(
            f"Another agent has taken the seat {name} since this was asked, and was left alone.",
            "Ask again if you mean the new one.",
        )
    held = bindings.holder(node, case.team, name)
    seats = Seats(team_by_id(node, case.team))
    if isinstance(request.action, Spawn):
        elsewhere = name in seats.holders and seats.holders[name].node != node.me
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
    if held.process.fate() != "alive":
        raise Refused(f"The agent in {name} cannot be verified.", "See `relayd status` there.")
    return held


def judge_again(node: Node, case: Case, *, approved: bool) -> Binding | None:
    now = decide(node, case)
    if now.effect == "deny" or (now.effect == "ask" and not approved):
        raise Refused(f"The request is no longer allowed. {now.reason}", now.next_step)
    return resolve(node, case)

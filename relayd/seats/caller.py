"""This module decides who is calling.

This is settled here alone, for commands, MCP and HTTP alike.
"""

import os
from collections.abc import Iterator, Sequence
from itertools import takewhile

import msgspec

from relayd.common import next_steps
from relayd.common.home import Home
from relayd.common.names import make_name
from relayd.harness_api.environment import parent_key
from relayd.harness_api.processes import hosted_harness, own_ancestors
from relayd.harness_api.registry import find_harness, harnesses
from relayd.seats import bindings
from relayd.seats.bindings import Binding
from relayd.seats.directory import Seat, Seats
from relayd.seats.manage import local_seat, person_seat
from relayd.seats.team_lookup import team_of_seats
from relayd.store.node import Node
from relayd.system.process_tree import ProcessInfo
from relayd.teams.directory import Team, enclosing_project, find_team, team_by_id, team_names
from relayd_auth.errors import NotFound, Refused


class Caller(msgspec.Struct, frozen=True, kw_only=True):
    """A caller holds what is known of whoever asks, and what they say of themselves."""

    team: str | None = None
    seat: str | None = None
    cwd: str | None = None
    pid: int | None = None
    has_terminal: bool = False
    conversations: dict[str, str] = {}  # by harness; an agent inherits those of one above it
    inherited: tuple[str | None, str | None] = (None, None)  # RELAYD_TEAM and RELAYD_SEAT
    team_is_fixed: bool = False  # the id of a message or room cannot choose another team
    granted_seat: str | None = None  # the only seat that the caller's key may act as
    subagent: bool = False  # its harness said that a subagent makes this MCP call

    @property
    def has_chosen_team(self) -> bool:
        """Otherwise an id may choose the team, even against RELAYD_TEAM."""
        return self.team_is_fixed or self.team not in (None, self.inherited[0])


SCRIPT = Caller()  # code that calls an operation for itself, and on nobody's behalf


class Actor(msgspec.Struct, frozen=True):
    """An actor is a seat of this node that the caller may act as."""

    seats: Seats
    seat: Seat
    binding: Binding | None = None
    helper: bool = False  # it works for the seat's agent, and leaves that agent's mail unread

    @property
    def team(self) -> Team:
        return self.seats.team

    @property
    def node(self) -> Node:
        return self.seats.team.node

    @property
    def address(self) -> str:
        return self.seats.address(self.seat.name, self.seat.node)


def binding_of(node: Node, caller: Caller) -> Binding | None:
    """By conversation, else by the nearest ancestor that has or had one. It may have ended."""
    if not bindings.any_exist(node):
        return None
    ancestors = own_ancestors(caller.pid)
    for found in _bindings_by_conversation(node, caller, ancestors):
        if not is_another_process(node.home, found, ancestors):
            return found
    return next(filter(None, (bindings.of_process(node, a.process) for a in ancestors)), None)


def _bindings_by_conversation(
    node: Node, caller: Caller, ancestors: list[ProcessInfo]
) -> Iterator[Binding]:
    """Yield the nearest agent's, then its parent's, then that of a shared host above them."""
    if not caller.conversations:
        return
    from relayd.seats.recognition import agents_in

    agents, told = agents_in(node.home, ancestors), caller.conversations
    names = [name for name, each in agents if each is agents[0][1] or hosted_harness(each)]
    for name in names or [_hiding_harness(caller) or next(iter(told))]:
        for conversation in filter(None, (told.get(name), told.get(parent_key(name)))):
            if found := bindings.of_conversation(node, conversation):
                yield found


def is_another_process(home: Home, held: Binding, ancestors: list[ProcessInfo]) -> bool:
    """Whether these are under an agent that has only resumed the binding's conversation."""
    if held.shared or any(held.process.is_same(each.process) for each in ancestors):
        return False
    from relayd.seats.recognition import agents_in

    agents = agents_in(home, ancestors)
    return bool(agents) and not hosted_harness(agents[-1][1])


def is_helper(node: Node, caller: Caller, held: Binding) -> bool:
    """Whether the caller is a subagent of the seat's agent, or an agent that it started."""
    return is_nested(node.home, held, own_ancestors(caller.pid)) or is_subagent(node, caller, held)


def is_nested(home: Home, held: Binding, ancestors: list[ProcessInfo]) -> bool:
    from relayd.seats.recognition import agents_in

    depth = next((n for n, a in enumerate(ancestors, 1) if held.process.is_same(a.process)), None)
    return len(agents_in(home, ancestors[:depth])) > 1


def is_subagent(node: Node, caller: Caller, held: Binding) -> bool:
    own, parent = map(
        caller.conversations.get, (held.harness or "", parent_key(held.harness or ""))
    )
    if caller.subagent or (own and parent and own not in (parent, held.conversation)):
        return True
    harness = find_harness(held.harness)
    if not (harness and harness.mcp_call_key):
        return False
    from relayd.seats.subagent_calls import runs_noted_command

    below = takewhile(lambda a: not held.agent.is_same(a.process), own_ancestors(caller.pid))
    return runs_noted_command(node.home, held.generation, list(below))


def conversation_of(node: Node, caller: Caller) -> str | None:
    """Return that of the nearest agent. If none is seen, a sandbox may be hiding it."""
    if not caller.conversations:
        return None
    from relayd.seats.recognition import agents_in

    nearest = agents_in(node.home, own_ancestors(caller.pid))[:1]
    if nearest:
        return caller.conversations.get(nearest[0][0])
    return sandboxed_conversation(caller) or next(iter(caller.conversations.values()))


def sandboxed_conversation(caller: Caller) -> str | None:
    """Return the caller's conversation in a harness whose sandbox hides its ancestors."""
    return caller.conversations.get(_hiding_harness(caller) or "")


def _hiding_harness(caller: Caller) -> str | None:
    hiding = (name for name, harness in harnesses().items() if harness.hides_ancestors)
    return next(filter(caller.conversations.get, hiding), None)


def is_person(node: Node, caller: Caller) -> bool:
    return caller.has_terminal and not is_agent(node, caller)


def is_agent(node: Node, caller: Caller) -> bool:
    held = binding_of(node, caller)
    return bool(held and held.ended != "released") or _runs_under_agent(node.home, caller)


def _runs_under_agent(home: Home, caller: Caller) -> bool:
    from relayd.seats.recognition import agents_in

    return bool(caller.conversations or (caller.pid and agents_in(home, own_ancestors(caller.pid))))


def refuse_agents(node: Node | Home, caller: Caller, to_do: str) -> None:
    """Guard an operation that gives or takes away access, or destroys data.

    A script with no terminal passes, as on a headless machine. Give the home if its store may be
    damaged; an agent is then known only by its program or its conversation.
    """
    if is_agent(node, caller) if isinstance(node, Node) else _runs_under_agent(node, caller):
        raise Refused(f"An agent may not {to_do}.", "Ask your user to run this.")


def require_person(node: Node, caller: Caller, to_do: str) -> None:
    if not is_person(node, caller):
        raise Refused(
            f"Only a person may {to_do}.", "Run this yourself, at a terminal outside any agent."
        )


def team_of(node: Node, caller: Caller) -> Team:
    if caller.granted_seat:  # a key sees its team for only as long as it can act as its seat
        return identify(node, caller).team
    held = None if caller.team else binding_of(node, caller)
    return team_by_id(node, held.team) if held else _unbound_team(node, caller)


def _unbound_team(node: Node, caller: Caller) -> Team:
    if caller.team:
        return find_team(node, caller.team)
    return team_of_seats(node, caller.cwd, caller.seat)


def may_choose_team(node: Node, caller: Caller) -> bool:
    """Whether there are several teams, and no option, key or agent's seat has settled on one."""
    if caller.team or caller.granted_seat or len(team_names(node)) < 2:
        return False
    held = binding_of(node, caller)
    return not held or held.ended == "released"


def is_in_project(node: Node, caller: Caller) -> bool:
    return bool(caller.cwd and enclosing_project(node, caller.cwd))


def caller_for_seats(node: Node, caller: Caller, addresses: Sequence[str]) -> Caller:
    """Put the caller in the team that has these seats and tags, if its team is still open."""
    if not (addresses and may_choose_team(node, caller)):
        return caller
    team = team_of_seats(node, caller.cwd, caller.seat, addresses)
    return msgspec.structs.replace(caller, team=team.id.hex())


def team_of_own_seat(node: Node, caller: Caller, name: str | None) -> Team:
    """Find the team for a command about a seat of this node.

    In a project it is that project's, or a repeated `seat remove` would reach another team.
    """
    if name and may_choose_team(node, caller) and not is_in_project(node, caller):
        return team_of_seats(node, caller.cwd, name)
    return team_of(node, caller)


def identify(node: Node, caller: Caller) -> Actor:
    held = binding_of(node, caller)
    if held and held.ended != "released":
        return _as_bound(node, caller, held)
    team = _unbound_team(node, caller)
    if caller.seat:
        actor = _as_named(Seats(team), caller, caller.seat)
        if caller.granted_seat not in (None, actor.seat.name):
            raise Refused(f"This key acts only as {caller.granted_seat}.", "Leave the seat out.")
        return actor
    if is_person(node, caller):
        seat = person_seat(team, user_name())
        return Actor(Seats(team), seat)
    for other in _bindings_by_conversation(node, caller, own_ancestors(caller.pid)):
        if not other.ended and not bindings.is_gone(node.home, other.process):
            raise open_elsewhere(other)
    raise Refused(
        "relayd cannot tell which seat is calling.",
        (
            "An agent takes one with ",
            next_steps.CLAIM_SEAT,
            ". A script names one with --as SEAT or RELAYD_SEAT; `relayd seat add NAME` makes one.",
        ),
    )


def open_elsewhere(held: Binding) -> Refused:
    return Refused(
        f"This conversation is also open in process {held.agent.pid}, which holds its seat "
        f"{held.seat}.",
        "Close one of the two, or start a new conversation here.",
    )


def _as_bound(node: Node, caller: Caller, held: Binding) -> Actor:
    seats = Seats(team_by_id(node, held.team))
    seats.team.require_membership()
    seat = seats.get(held.seat, node.me)
    if seat is None or not seat.is_open or bindings.is_superseded(node, held):
        label = seats.label(held.seat, node.me)
        raise Refused(
            f"This agent no longer holds the seat {label}: it was removed or taken over.",
            ("Claim another with ", next_steps.CLAIM_SEAT, "."),
        )
    team, name = caller.team, caller.seat
    harness = find_harness(held.harness)
    if harness and harness.shared_host:  # that passes on the variables of another session
        team, name = (
            None if a == b else a for a, b in zip((team, name), caller.inherited, strict=True)
        )
    if (team and find_team(node, team).id != held.team) or (
        name and not _refers_to(seats, name, seat)
    ):
        raise Refused(
            f"This agent is {seat.label} of {seats.team.name}, and acts as no one else.",
            "Leave out --as and --team.",
        )
    return Actor(seats, seat, held, is_helper(node, caller, held))


def _refers_to(seats: Seats, address: str, seat: Seat) -> bool:
    try:
        return local_seat(seats, address) == seat
    except NotFound:
        return False


def _as_named(seats: Seats, caller: Caller, name: str) -> Actor:
    node, seat = seats.team.node, local_seat(seats, name)
    if seat.is_person and not (seat.name == f"{user_name()}@" and is_person(node, caller)):
        raise Refused(
            f"{name} is a person, and only that person at a terminal acts as them.",
            "Name a seat instead; `relayd seat add NAME` makes one.",
        )
    if held := bindings.holder(node, seats.team.id, seat.name):
        raise Refused(
            f"The seat {name} is held by a running agent, process {held.process.pid}.",
            f"Use another seat, or look without reading: relayd inbox --list --seat {name}",
        )
    return Actor(seats, seat)


def user_name() -> str:
    import pwd

    try:
        return make_name(pwd.getpwuid(os.getuid()).pw_name, "user")
    except KeyError:  # a container's user may have no entry
        return "user"

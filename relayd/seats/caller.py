"""Who is calling. This is settled here alone, for commands, MCP and HTTP alike."""

import os

import msgspec

from relayd.names import make_name
from relayd.node import Node
from relayd.seats import bindings
from relayd.seats.bindings import Binding
from relayd.seats.directory import Seat, Seats
from relayd.seats.manage import local_seat, person_seat
from relayd.seats.processes import lineage
from relayd.teams.directory import Team, find_team, team_by_id
from relayd_auth.errors import NotFound, Refused


class Caller(msgspec.Struct, frozen=True, kw_only=True):
    """What is known of whoever asks, and what they say of themselves."""

    team: str | None = None
    seat: str | None = None
    cwd: str | None = None
    pid: int | None = None
    has_terminal: bool = False
    conversations: dict[str, str] = {}  # by harness; an agent inherits those of one above it
    inherited: tuple[str | None, str | None] = (None, None)  # RELAYD_TEAM and RELAYD_SEAT


class Actor(msgspec.Struct, frozen=True):
    """A seat of this node that the caller may act as."""

    seats: Seats
    seat: Seat
    binding: Binding | None = None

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
    if not bindings.any_ever(node):
        return None
    if (conversation := conversation_of(node, caller)) and (
        found := bindings.of_conversation(node, conversation)
    ):
        return found
    ancestors = lineage(caller.pid) if caller.pid else []
    return next(filter(None, (bindings.of_process(node, a.process) for a in ancestors)), None)


def conversation_of(node: Node, caller: Caller) -> str | None:
    """That of the nearest agent. Codex's sandbox hides the ancestors, so with none it is Codex."""
    if not caller.conversations:
        return None
    from relayd.seats.harnesses import agents_in

    nearest = agents_in(node.home, lineage(caller.pid) if caller.pid else [])[:1]
    if nearest:
        return caller.conversations.get(nearest[0][0])
    return caller.conversations.get("codex") or next(iter(caller.conversations.values()))


def is_person(node: Node, caller: Caller) -> bool:
    return caller.has_terminal and not is_agent(node, caller)


def is_agent(node: Node, caller: Caller) -> bool:
    from relayd.seats.harnesses import agents_in

    held = binding_of(node, caller)
    above = agents_in(node.home, lineage(caller.pid) if caller.pid else [])
    return bool(caller.conversations or above or (held and held.ended != "released"))


def refuse_agents(node: Node, caller: Caller, to_do: str) -> None:
    """A script with no terminal passes, as on a headless machine."""
    if is_agent(node, caller):
        raise Refused(f"An agent may not {to_do}.", "Ask your user to run this.")


def require_person(node: Node, caller: Caller, to_do: str) -> None:
    if not is_person(node, caller):
        raise Refused(
            f"Only a person may {to_do}.", "Run this yourself, at a terminal outside any agent."
        )


def team_of(node: Node, caller: Caller) -> Team:
    held = None if caller.team else binding_of(node, caller)
    return team_by_id(node, held.team) if held else find_team(node, caller.team, caller.cwd)


def identify(node: Node, caller: Caller) -> Actor:
    held = binding_of(node, caller)
    if held and held.ended != "released":
        return _as_bound(node, caller, held)
    team = find_team(node, caller.team, caller.cwd)
    if caller.seat:
        return _as_named(Seats(team), caller, caller.seat)
    if is_person(node, caller):
        seat = person_seat(team, user_name())
        return Actor(Seats(team), seat)
    raise Refused(
        "relayd cannot tell which seat is calling.",
        "An agent takes one with `relayd seat claim NAME`. A script names one with --as SEAT or "
        "RELAYD_SEAT; `relayd seat add NAME` makes one.",
    )


def _as_bound(node: Node, caller: Caller, held: Binding) -> Actor:
    seats = Seats(team_by_id(node, held.team))
    seats.team.require_membership()
    seat = seats.get(held.seat, node.me)
    if seat is None or not seat.is_open or bindings.is_superseded(node, held):
        raise Refused(
            f"This agent no longer holds the seat {held.seat}: it was removed or taken over.",
            "Claim another with `relayd seat claim NAME`.",
        )
    team, name = caller.team, caller.seat
    if held.harness == "codex":  # its daemon passes on the variables of another session
        team, name = (
            None if a == b else a for a, b in zip((team, name), caller.inherited, strict=True)
        )
    if (team and find_team(node, team).id != held.team) or (name and not _names(seats, name, seat)):
        raise Refused(
            f"This agent is {held.seat} of {seats.team.name}, and acts as no one else.",
            "Leave out --as and --team.",
        )
    return Actor(seats, seat, held)


def _names(seats: Seats, address: str, seat: Seat) -> bool:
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

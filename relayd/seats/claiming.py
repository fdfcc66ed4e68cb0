"""Giving a seat to a running agent, and taking it back."""

from typing import Any

import msgspec

from relayd.names import parse_name
from relayd.node import Node
from relayd.seats import bindings
from relayd.seats.bindings import Binding, Pane
from relayd.seats.caller import Caller, binding_of, conversation_of
from relayd.seats.directory import Seats
from relayd.seats.harnesses import agents_in, harness_by_program
from relayd.seats.manage import add_seat, local_seat
from relayd.seats.processes import (
    Ancestor,
    Process,
    folder_of,
    have_reaped,
    lineage,
    require_process,
)
from relayd.seats.shared_host import session_behind
from relayd.teams.directory import Team, project_around, team_by_id
from relayd_auth.errors import BadInput, NotFound, Refused


class Agent(msgspec.Struct, frozen=True, kw_only=True):
    """A running agent, as it was seen from outside."""

    process: Process
    shared: bool = False
    harness: str | None = None
    conversation: str | None = None
    folder: str | None = None
    pane: Pane | None = None


def agent_at(node: Node, found: Ancestor, conversation: str | None, cwd: str | None) -> Agent:
    from relayd.wake.terminals import find_pane

    harness = harness_by_program(node.home).get(found.program)
    process = found.process
    if found.is_shared_host:
        if conversation is None:
            raise BadInput("That is Codex's shared daemon, not one agent.", "Claim from the agent.")
        session = session_behind(node, process, conversation, cwd)
        if session is None:
            return Agent(
                process=process, shared=True, harness=harness, conversation=conversation, folder=cwd
            )
        process = session
    return Agent(
        process=process,
        harness=harness,
        conversation=conversation,
        folder=folder_of(process) or cwd,
        pane=find_pane(node.home, process),
    )


def agent_by_pid(node: Node, pid: int) -> Agent:
    return agent_at(node, require_process(pid), None, None)


def calling_agent(node: Node, caller: Caller, parent: int | None = None) -> Agent:
    """The nearest harness above the caller, else the process that it is bound by, else `parent`."""
    ancestors = lineage(caller.pid) if caller.pid else []
    if agents := agents_in(node.home, ancestors):
        return agent_at(node, agents[0][1], conversation_of(node, caller), caller.cwd)
    if (held := binding_of(node, caller)) and held.process.fate() == "alive":
        return Agent(**{field: getattr(held, field) for field in Agent.__struct_fields__})
    if parent is None or parent <= 1 or "codex" in caller.conversations:
        raise NotFound(
            "relayd cannot see the agent that is calling.",
            "Use the MCP tool `claim`, or give its process with --pid.",
        )
    return msgspec.structs.replace(
        agent_by_pid(node, parent), conversation=conversation_of(node, caller)
    )


def claim(team: Team, name: str, agent: Agent, *, takeover: bool = False, **more: Any) -> Binding:
    """Make the seat if it is new. `more` is further fields of the binding."""
    node, name = team.node, parse_name(name, "seat")
    with node.transaction():
        own = _binding_of_agent(node, agent)
        current = bindings.latest(node, team.id, name)
        if own and own == current and not own.ended and own.process.is_same(agent.process):
            known = {k: v for k, v in msgspec.structs.asdict(agent).items() if v}
            return bindings.change(node, own.generation, **known | more)
        if not takeover:
            _require_free(team, name, own)
        add_seat(team, name, takeover=takeover)
        if current:
            bindings.end(
                node, current, "exited" if current.process.fate() == "dead" else "superseded"
            )
        for earlier in (own, None if agent.shared else bindings.of_process(node, agent.process)):
            if earlier:
                bindings.end(node, earlier, "released")
        project = project_around(node, agent.folder) if agent.folder else None
        facts = msgspec.structs.asdict(agent) | more
        facts["project"] = project[0] if project else None
        return bindings.add(node, Binding(team=team.id, seat=name, **facts))


def _binding_of_agent(node: Node, agent: Agent) -> Binding | None:
    by_conversation = agent.conversation and bindings.of_conversation(node, agent.conversation)
    return by_conversation or (None if agent.shared else bindings.of_process(node, agent.process))


def _require_free(team: Team, name: str, own: Binding | None) -> None:
    node = team.node
    if held := bindings.holder(node, team.id, name):
        unsure = held.process.fate() == "unknown"
        raise Refused(
            f"The seat {name} is held by process {held.process.pid}, which "
            + ("cannot be seen from here." if unsure else "is running."),
            "Choose another name, or add --takeover.",
        )
    if own and (own.team, own.seat) == (team.id, name) and bindings.is_superseded(node, own):
        raise Refused(
            f"The seat {name} has gone to a later agent, and an earlier one does not get it back.",
            "Choose another name.",
        )


def release(team: Team, name: str, caller: Caller) -> Binding | None:
    """The seat and its mail stay. Return the binding that was ended, if there was one."""
    node = team.node
    with node.transaction():
        seat = local_seat(Seats(team), name)
        held, own = bindings.latest(node, team.id, seat.name), binding_of(node, caller)
        if held is None or held.ended:
            return None
        if own and own.ended != "released" and own != held:
            raise Refused(
                f"The seat {name} is another agent's.", "Leave it to that one, or a person."
            )
        bindings.end(node, held, "released")
        return held


def collect(node: Node) -> list[Binding]:
    """End, and return, the bindings whose agent is certainly gone or whose seat has left."""
    ended = []
    for binding in bindings.in_force(node):
        seat = Seats(team_by_id(node, binding.team)).get(binding.seat, node.me)
        if seat is None or not seat.is_open:
            bindings.end(node, binding, "superseded")
        elif binding.process.fate() == "dead":
            if binding.pane:
                have_reaped(binding.process)
            bindings.end(node, binding, "exited")
        else:
            continue
        ended.append(binding)
    return ended

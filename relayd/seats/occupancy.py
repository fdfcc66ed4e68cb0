"""This module gives a seat to a running agent, and takes it back."""

from typing import Any

import msgspec

from relayd.common import next_steps
from relayd.common.home import Home
from relayd.common.names import parse_name
from relayd.common.pane import Pane
from relayd.harness_api.processes import hosted_harness, own_ancestors
from relayd.harness_api.registry import find_harness
from relayd.seats import bindings
from relayd.seats.bindings import Binding
from relayd.seats.caller import (
    Caller,
    binding_of,
    conversation_of,
    is_helper,
    is_subagent,
    sandboxed_conversation,
)
from relayd.seats.directory import Seats
from relayd.seats.manage import add_seat, local_seat
from relayd.seats.recognition import agents_in, harness_by_program, harness_of, working_folder
from relayd.seats.shared_host import session_showing
from relayd.store.node import Node
from relayd.system.process_tree import (
    Process,
    ProcessInfo,
    ask_parent_to_reap,
    require_process,
)
from relayd.teams.directory import Team, enclosing_project, team_by_id
from relayd_auth.errors import BadInput, NotFound, Refused


class RunningAgent(msgspec.Struct, frozen=True, kw_only=True):
    """This is a running agent, as it was seen from outside."""

    process: Process
    shared: bool = False
    harness: str | None = None
    conversation: str | None = None
    folder: str | None = None
    pane: Pane | None = None


def agent_at(
    node: Node, found: ProcessInfo, conversation: str | None, cwd: str | None
) -> RunningAgent:
    """Its pane is left for `with_pane` to find."""
    harness = harness_of(found, harness_by_program(node.home))
    if hosted := hosted_harness(found):
        if conversation is None:
            raise BadInput(
                f"That is {hosted.title}'s shared daemon, not one agent.", "Claim from the agent."
            )
        session = session_showing(node, hosted, found.process, conversation, cwd)
        if session is None:
            return RunningAgent(
                process=found.process,
                shared=True,
                harness=harness,
                conversation=conversation,
                folder=cwd,
            )
        found = require_process(session.pid)
    return RunningAgent(
        process=found.process,
        harness=harness,
        conversation=conversation,
        folder=working_folder(find_harness(harness), found) or cwd,
    )


def with_pane(home: Home, agent: RunningAgent) -> RunningAgent:
    """This asks a terminal, which may hang, so no transaction or store job may call it."""
    from relayd.terminals import find_pane

    if agent.shared or agent.pane:
        return agent
    return msgspec.structs.replace(agent, pane=find_pane(home, agent.process))


def agent_by_pid(node: Node, pid: int) -> RunningAgent:
    return with_pane(node.home, agent_at(node, require_process(pid), None, None))


def calling_agent(node: Node, caller: Caller, parent: int | None = None) -> RunningAgent:
    return with_pane(node.home, nearest_agent(node, caller, parent))


def nearest_agent(node: Node, caller: Caller, parent: int | None = None) -> RunningAgent:
    """The nearest harness above the caller, else the process that it is bound by, else `parent`."""
    ancestors, held = own_ancestors(caller.pid), binding_of(node, caller)
    if held and is_subagent(node, caller, held):
        raise Refused("A subagent has no seat of its own.", "Leave this to the agent above you.")
    if agents := agents_in(node.home, ancestors):
        return agent_at(node, agents[0][1], conversation_of(node, caller), caller.cwd)
    if held and held.process.liveness() == "alive":
        return RunningAgent(
            **{field: getattr(held, field) for field in RunningAgent.__struct_fields__}
        )
    if parent is None or parent <= 1 or sandboxed_conversation(caller):
        raise NotFound(
            "relayd cannot see the agent that is calling.",
            "Use the MCP tool `claim`, or give its process with --pid.",
        )
    return msgspec.structs.replace(
        agent_at(node, require_process(parent), None, None),
        conversation=conversation_of(node, caller),
    )


def claim(
    team: Team, name: str, agent: RunningAgent, *, takeover: bool = False, **more: Any
) -> Binding:
    """Make the seat if it is new. `more` is further fields of the binding."""
    node, name = team.node, parse_name(name, "seat")
    with node.transaction():
        asked, name = name, Seats(team).first_name(name, node.me)
        own = _binding_of_agent(node, agent)
        current = bindings.latest(node, team.id, name)
        if own and own == current and not own.ended and own.process.is_same(agent.process):
            known = {k: v for k, v in msgspec.structs.asdict(agent).items() if v}
            return bindings.change(node, own.generation, **known | more)
        if not takeover:
            _require_free(team, name, own)
        name = add_seat(team, asked, takeover=takeover).name
        current = bindings.latest(node, team.id, name)
        if current:
            bindings.end(
                node,
                current,
                "exited" if bindings.is_gone(node.home, current.process) else "superseded",
            )
        for earlier in (own, None if agent.shared else bindings.of_process(node, agent.process)):
            if earlier:
                bindings.end(node, earlier, "released")
        project = enclosing_project(node, agent.folder) if agent.folder else None
        facts = msgspec.structs.asdict(agent) | more
        facts["project"] = project[0] if project else None
        return bindings.add(node, Binding(team=team.id, seat=name, **facts))


def _binding_of_agent(node: Node, agent: RunningAgent) -> Binding | None:
    by_conversation = agent.conversation and bindings.of_conversation(node, agent.conversation)
    by_process = None if agent.shared else bindings.of_process(node, agent.process)
    if not by_conversation or runs_elsewhere(node, by_conversation, agent):
        return by_process
    is_over = by_conversation.ended or bindings.is_gone(node.home, by_conversation.agent)
    is_seated_anew = is_over and by_process and not by_process.ended
    return by_process if is_seated_anew else by_conversation


def runs_elsewhere(node: Node, held: Binding, agent: RunningAgent) -> bool:
    """Whether the binding is in force for another process, as in a second terminal."""
    if held.ended or held.shared or agent.shared or bindings.is_gone(node.home, held.agent):
        return False
    return not (held.agent.is_same(agent.process) or held.process.is_same(agent.process))


def _require_free(team: Team, name: str, own: Binding | None) -> None:
    node = team.node
    if held := bindings.holder(node, team.id, name):
        unsure = held.process.liveness() == "unknown"
        raise Refused(
            f"The seat {name} is held by process {held.process.pid}, which "
            + ("cannot be seen from here." if unsure else "is running."),
            ("Choose another name, or ", next_steps.TAKE_OVER, "."),
        )
    if own and (own.team, own.seat, own.ended) == (team.id, name, "superseded"):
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
        if own and own.ended != "released" and (own != held or is_helper(node, caller, own)):
            raise Refused(
                f"The seat {name} is another agent's.", "Leave this to that agent, or to a person."
            )
        bindings.end(node, held, "released")
        return held


def end_stale_bindings(node: Node) -> list[Binding]:
    """End, and return, the bindings whose agent is certainly gone or whose seat has left."""
    ended = []
    for binding in bindings.active(node):
        seat = Seats(team_by_id(node, binding.team)).get(binding.seat, node.me)
        if seat is None or not seat.is_open:
            bindings.end(node, binding, "superseded")
        elif bindings.is_gone(node.home, binding.process):
            if binding.pane:
                ask_parent_to_reap(binding.process)
            bindings.end(node, binding, "exited")
        else:
            continue
        ended.append(binding)
    return ended

"""This module gives an agent a seat when it starts, without being told."""

from collections.abc import Iterator
from contextlib import contextmanager

import msgspec

from relayd.common.names import make_name
from relayd.harness_api.processes import hosted_harness, own_ancestors
from relayd.harness_api.registry import find_harness
from relayd.seats import bindings
from relayd.seats.bindings import Binding
from relayd.seats.caller import Caller, open_elsewhere
from relayd.seats.default_seats import free_default_seat
from relayd.seats.occupancy import RunningAgent, agent_at, claim, runs_elsewhere
from relayd.seats.recognition import agents_in, flag_value, has_headless_argument
from relayd.seats.shared_host import sessions_in
from relayd.seats.unseated import HEADLESS, NAME_A_SEAT, note_refusal
from relayd.store.node import Node
from relayd.system.process_tree import Process, ProcessInfo, environment_of, is_redirected
from relayd.teams.directory import Team, enclosing_project, find_team, team_by_id
from relayd_auth.errors import Refused, RelaydError

TABLES = """
CREATE TABLE usual_seats (
    project BLOB NOT NULL, harness TEXT NOT NULL, team BLOB NOT NULL, seat TEXT NOT NULL,
    PRIMARY KEY (project, harness)
) WITHOUT ROWID;
"""


def starting_agent(node: Node, caller: Caller, conversation: str | None) -> RunningAgent | None:
    """The agent that `arrive` would seat, so that its pane can be found before any write."""
    agents = agents_in(node.home, own_ancestors(caller.pid))
    return agent_at(node, agents[0][1], conversation, caller.cwd) if agents else None


def auto_claim(
    node: Node,
    caller: Caller,
    conversation: str | None,
    harness: str,
    seen: RunningAgent | None,
    *,
    headless: bool = False,
) -> Binding | None:
    """None for an agent that relayd has nothing to do with; Refused if it cannot have a seat.

    `seen` is the arriving agent with its pane. `headless` is what its hook said.
    """
    ancestors = own_ancestors(caller.pid)
    agents = agents_in(node.home, ancestors)
    if conversation is None and len(agents) == 1:
        conversation = _resumed_conversation(node, *agents[0])
    known = bindings.of_conversation(node, conversation) if conversation else None
    if known and known.ended == "released":
        return None
    if not agents and known:
        return None if known.ended else known
    if not agents:
        return _bind_unknown_program(node, caller, ancestors, conversation, harness)
    found = agents[0][1]
    headless = headless or _is_headless(*agents[0], ancestors[0].process)
    if headless and hosted_harness(found):  # No terminal shows it, so none gives it a name.
        return None
    agent = agent_at(node, found, conversation, caller.cwd)
    if seen and seen.process.is_same(agent.process):
        agent = msgspec.structs.replace(agent, pane=seen.pane)
    own = None if agent.shared else bindings.of_process(node, agent.process)
    if len(agents) > 1 and not own:  # an agent's helper has its variables and project, not its seat
        return None
    if known and own and _loses_default_seat(node, agent, known, own):
        bindings.end(node, own, "exited")
    with _noting_refusal(node, agent.process, harness), node.transaction():
        return _seat(node, agent, found, headless=headless)


@contextmanager
def _noting_refusal(node: Node, process: Process, harness: str) -> Iterator[None]:
    try:
        yield
    except RelaydError as refusal:
        note_refusal(node.home, process, harness, refusal.cause, refusal.next_step)
        raise


def _is_headless(name: str, found: ProcessInfo, hook: Process) -> bool:
    harness = find_harness(name)
    if harness is None or has_headless_argument(harness, found):
        return harness is not None
    if harness.headless_if_redirected and is_redirected(found.process):
        return True
    given = {f"{variable}={value}" for variable, value in environment_of(hook).items()}
    return not given.isdisjoint(harness.headless_variables)


def _loses_default_seat(node: Node, agent: RunningAgent, known: Binding, own: Binding) -> bool:
    """It was seated before it said that it had resumed another terminal's conversation."""
    is_open = known.conversation == agent.conversation and runs_elsewhere(node, known, agent)
    is_named = environment_of(agent.process).get("RELAYD_SEAT")
    return is_open and own.conversation is None and not is_named


def _seat(node: Node, agent: RunningAgent, found: ProcessInfo, *, headless: bool) -> Binding | None:
    """A name at its start comes first, then its conversation's seat, its own, and a default."""
    # These are read again, since two hooks of one agent may run at once.
    known = bindings.of_conversation(node, agent.conversation) if agent.conversation else None
    own = None if agent.shared else bindings.of_process(node, agent.process)
    if own and own.ended == "exited":  # it gave that seat up, and starts afresh
        own = None
    if not own and (launcher := _launcher_binding(node, agent)):
        return _join_launcher(node, launcher, agent)
    is_open_elsewhere = known is not None and runs_elsewhere(node, known, agent)
    is_starting = own is None or own.conversation is None
    named = (
        _named_seat(node, agent, found) if is_starting and not (known and agent.shared) else None
    )
    if named and not own and not (is_open_elsewhere and known and known.seat == named[1]):
        return claim(*named, agent)
    if known and not (named and own):
        if is_open_elsewhere and known.conversation == agent.conversation and not own:
            raise open_elsewhere(known)
        if not (headless and not own) and _may_return(node, known, agent):
            if own and own.generation != known.generation:  # it has switched conversations
                bindings.end(node, own, "exited")
            return _reclaim(node, known, agent)
    if own:  # a new conversation in the same process, as after /clear
        return None if own.ended == "released" else _reclaim(node, own, agent)
    project = enclosing_project(node, agent.folder) if agent.folder else None
    if headless and (project or known):
        raise Refused(HEADLESS, NAME_A_SEAT)
    if project is None and known:
        return _reclaim(node, known, agent)  # which says who holds it
    if project is None or agent.harness is None or not _sessions(agent, found):
        return None
    team = team_by_id(node, project[1])
    return claim(team, free_default_seat(team, project[0], agent.harness), agent)


def _may_return(node: Node, known: Binding, agent: RunningAgent) -> bool:
    """A conversation gets its seat back, unless that was taken over or another agent is in it."""
    holder = bindings.holder(node, known.team, known.seat)
    is_ours = holder == known and not runs_elsewhere(node, known, agent)
    return known.ended != "superseded" and (holder is None or is_ours)


def _reclaim(node: Node, earlier: Binding, agent: RunningAgent) -> Binding:
    return claim(team_by_id(node, earlier.team), earlier.seat, agent)


def _bind_unknown_program(
    node: Node, caller: Caller, ancestors: list[ProcessInfo], conversation: str | None, harness: str
) -> Binding | None:
    """A program that we do not know, bound by hand or by `relayd run`, shows what it is."""
    held = next(filter(None, (bindings.of_process(node, a.process) for a in ancestors)), None)
    program = next((each for each in ancestors[1:] if not each.is_shell_script), None)
    if held is None and program and caller.cwd and enclosing_project(node, caller.cwd):
        with _noting_refusal(node, program.process, harness):
            raise Refused(
                f"relayd does not know the program {program.program!r} as an agent.",
                "Start it with `relayd run --name NAME -- COMMAND`, or list it in `programs` "
                f"under [harness.{harness}] in config.toml.",
            )
    if held is None or held.ended or held.harness not in (None, harness):
        return None
    return bindings.change(node, held.generation, harness=harness, conversation=conversation)


def _resumed_conversation(node: Node, name: str, found: ProcessInfo) -> str | None:
    """Read it from the command line of a new process whose hooks do not tell it."""
    harness = find_harness(name)
    if not harness or harness.fork_flag in found.argv or bindings.of_process(node, found.process):
        return None
    return flag_value(found.argv, *harness.resume_flags)


def _launcher_binding(node: Node, agent: RunningAgent) -> Binding | None:
    """The binding of a script above the agent, as `relayd run` makes."""
    above = (
        bindings.of_process(node, each.process) for each in own_ancestors(agent.process.pid)[1:]
    )
    return None if agent.shared else next((b for b in above if b and not b.ended), None)


def _join_launcher(node: Node, launcher: Binding, agent: RunningAgent) -> Binding | None:
    """The launcher's seat goes to one agent at a time."""
    first = launcher.inner
    if first and first.is_same(agent.process) and launcher.conversation == agent.conversation:
        return launcher
    is_taken = first is not None and not first.is_same(agent.process) and first.liveness() != "dead"
    if is_taken or launcher.harness not in (None, agent.harness):
        return None
    return bindings.change(
        node,
        launcher.generation,
        inner=agent.process,
        harness=agent.harness,
        conversation=agent.conversation or launcher.conversation,
        pane=agent.pane or launcher.pane,
    )


def _sessions(agent: RunningAgent, found: ProcessInfo) -> list[Process]:
    """Return every terminal session that this agent might be."""
    host = hosted_harness(found) if agent.shared else None
    return sessions_in(host, agent.process, agent.folder or "") if host else [agent.process]


def _named_seat(node: Node, agent: RunningAgent, found: ProcessInfo) -> tuple[Team, str] | None:
    # In doubt, the name counts only if every session that this might be was launched with it.
    environments = map(environment_of, _sessions(agent, found))
    launched = {(env.get("RELAYD_TEAM"), env.get("RELAYD_SEAT")) for env in environments}
    if len(launched) > 1:
        raise Refused("relayd cannot tell which terminal this is.", "Use the MCP tool `claim`.")
    team_name, name = next(iter(launched), (None, None))
    flagged = flag_value(found.command, "--name", "-n")
    if flagged and not name and agent.folder and enclosing_project(node, agent.folder):
        name = make_name(flagged, "")
    return (find_team(node, team_name, agent.folder), name) if name else None

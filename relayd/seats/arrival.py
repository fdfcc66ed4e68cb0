"""The seat that an agent gets when it starts, without being told."""

import os
from itertools import pairwise

from relayd.names import make_name
from relayd.node import Node
from relayd.seats import bindings
from relayd.seats.bindings import Binding
from relayd.seats.caller import Caller
from relayd.seats.claiming import Agent, agent_at, claim
from relayd.seats.directory import Seats
from relayd.seats.harnesses import agents_in
from relayd.seats.processes import Ancestor, environment_of, lineage
from relayd.seats.shared_host import sessions_in
from relayd.teams.directory import Team, find_team, project_around, team_by_id
from relayd_auth.errors import Refused

TABLES = """
CREATE TABLE usual_seats (
    project BLOB NOT NULL, harness TEXT NOT NULL, team BLOB NOT NULL, seat TEXT NOT NULL,
    PRIMARY KEY (project, harness)
) WITHOUT ROWID;
"""


def arrive(node: Node, caller: Caller, conversation: str | None, harness: str) -> Binding | None:
    """None for an agent that relayd has nothing to do with; Refused if its seat is not free."""
    ancestors = lineage(caller.pid) if caller.pid else []
    agents = agents_in(node.home, ancestors)
    if conversation is None and len(agents) == 1:
        conversation = _resumed(node, *agents[0])
    known = bindings.of_conversation(node, conversation) if conversation else None
    if known and known.ended == "released":
        return None
    if not agents and known:
        return None if known.ended else known
    if not agents:
        return _under_another_name(node, ancestors, conversation, harness)
    agent = agent_at(node, agents[0][1], conversation, caller.cwd)
    with node.transaction():
        own = None if agent.shared else bindings.of_process(node, agent.process)
        if known:
            return _return(node, agent, known, own)
        if own:  # a new conversation in the same process, as after /clear
            return None if own.ended == "released" else _reclaim(node, own, agent)
        if len(agents) > 1:  # an agent's helper has its variables and project, not its seat
            return None
        if launcher := _launcher(node, agent):
            return _adopt(node, launcher, agent)
        return _first_seat(node, agent, agents[0][1])


def _return(node: Node, agent: Agent, known: Binding, own: Binding | None) -> Binding | None:
    """A conversation that has or had a seat asks for that one."""
    if not known.ended and known.inner and known.agent.is_same(agent.process):
        return known
    if own and own.generation != known.generation:  # the process has switched conversations
        bindings.end(node, own, "exited")
    if (launcher := _launcher(node, agent)) and launcher.generation == known.generation:
        return _adopt(node, launcher, agent)
    return _reclaim(node, known, agent)


def _reclaim(node: Node, earlier: Binding, agent: Agent) -> Binding:
    return claim(team_by_id(node, earlier.team), earlier.seat, agent)


def _under_another_name(
    node: Node, ancestors: list[Ancestor], conversation: str | None, harness: str
) -> Binding | None:
    """A program that we do not know, bound by hand or by `relayd run`, shows what it is."""
    held = next(filter(None, (bindings.of_process(node, a.process) for a in ancestors)), None)
    if held is None or held.ended or held.harness not in (None, harness):
        return None
    return bindings.change(node, held.generation, harness=harness, conversation=conversation)


def _resumed(node: Node, harness: str, found: Ancestor) -> str | None:
    """OpenCode's plugin hears nothing of a resumed session until it is prompted."""
    is_new = harness == "opencode" and bindings.of_process(node, found.process) is None
    return _flag(found.argv, "--session", "-s") if is_new and "--fork" not in found.argv else None


def _launcher(node: Node, agent: Agent) -> Binding | None:
    """The binding of a script above the agent, as `relayd run` makes."""
    above = (bindings.of_process(node, each.process) for each in lineage(agent.process.pid)[1:])
    return None if agent.shared else next((b for b in above if b and not b.ended), None)


def _adopt(node: Node, launcher: Binding, agent: Agent) -> Binding | None:
    """The launcher's seat goes to one agent at a time."""
    first = launcher.inner
    is_taken = first is not None and not first.is_same(agent.process) and first.fate() != "dead"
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


def _first_seat(node: Node, agent: Agent, found: Ancestor) -> Binding | None:
    # In doubt, the name counts only if every session that this might be was launched with it.
    sessions = sessions_in(agent.process, agent.folder or "") if agent.shared else [agent.process]
    launched = {
        (env.get("RELAYD_TEAM"), env.get("RELAYD_SEAT")) for env in map(environment_of, sessions)
    }
    if len(launched) > 1:
        raise Refused("relayd cannot tell which Codex this is.", "Use the MCP tool `claim`.")
    team_name, name = next(iter(launched), (None, None))
    project = project_around(node, agent.folder) if agent.folder else None
    if name := name or (project and _name_flag(found.argv)):
        return claim(find_team(node, team_name, agent.folder), name, agent)
    if project is None or agent.harness is None or not sessions:
        return None
    team = team_by_id(node, project[1])
    return claim(team, _usual_seat(team, project[0], agent.harness), agent)


def _name_flag(argv: list[str]) -> str | None:
    """Claude Code's own name for a session."""
    named = _flag(argv, "--name", "-n")
    return make_name(named, "") if named else None


def _flag(argv: list[str], *spellings: str) -> str | None:
    words = [part for word in argv for part in (word.split("=", 1) if word[:2] == "--" else [word])]
    return next((value for flag, value in pairwise(words) if flag in spellings), None)


def _usual_seat(team: Team, project: str, harness: str) -> str:
    """The harness's name, with a suffix if another machine or project has that."""
    node, root, holders = team.node, os.fsencode(project), Seats(team).holders
    rows = node.db.rows("SELECT project, harness, seat FROM usual_seats WHERE team = ?", team.id)
    usual = [seat for *whose, seat in rows if whose == [root, harness]]
    others = {seat for *whose, seat in rows if whose != [root, harness]}
    folder = os.path.basename(project)
    suffixed = [f"{harness}-{end}" for end in (node.name, folder, f"{node.name}-{folder}")]
    for name in (make_name(each, harness) for each in (*usual, harness, *suffixed)):
        if name not in others and (name not in holders or holders[name].node == node.me):
            node.db.run(
                "REPLACE INTO usual_seats VALUES (?, ?, ?, ?)", root, harness, team.id, name
            )
            return name
    raise Refused(f"The usual seats of {harness} are taken.", "Run `relayd seat claim NAME`.")

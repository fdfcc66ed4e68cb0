"""This module finds the starts and ends of this node's agents that the log does not have yet."""

from collections.abc import Container, Iterator

from msgspec.structs import replace

from relayd.activity.periods import AgentOutcome, AgentPeriod, is_recorded, open_periods
from relayd.harness_api.registry import find_harness
from relayd.seats import bindings
from relayd.seats.bindings import Binding
from relayd.seats.exits import AgentExit, recorded_exits
from relayd.seats.health import MAX_TEXT
from relayd.system.process_tree import ask_parent_to_reap
from relayd.teams.directory import Team

_EXIT_IS_NOTED_MS = 3000  # tmux notes an exit status a moment after the process has gone
_INTERRUPTS = ("2", "int")  # Ctrl-C, as tmux names it on Linux and on macOS
_CLEAN_STATUSES = (0, 130)


def unrecorded_runs(team: Team, busy: Container[int] = ()) -> Iterator[AgentPeriod | None]:
    """`busy` has the bindings last seen in a turn. None is an end whose status is still to come."""
    node = team.node
    running = {
        period.generation: period
        for key, period in open_periods(team)
        if key == node.me and period.state == "running"
    }
    query = "SELECT max(generation) FROM agent_periods WHERE team = ? AND node = ?"
    recorded = node.db.value(query, team.id, node.me) or 0
    newer = node.db.column(
        "SELECT generation FROM bindings WHERE generation > ? AND +team = ?",
        *(max(recorded, node.setting("agents_recorded_after", int, 0)), team.id),
    )
    seated = (each.generation for each in bindings.active(node) if each.team == team.id)
    for generation in sorted({*running, *newer, *seated}):
        binding, known = bindings.by_generation(node, generation), running.get(generation)
        if known and (binding is None or binding.bound_ms != known.since_ms):  # after a restore
            yield replace(known, until_ms=max(node.now_ms(), known.since_ms), outcome="ended")
        elif binding:
            run = _run_of(team, binding, generation in busy)
            # An end may be in the log before the waker has ended its binding.
            if run is None or (run.outcome if known else not is_recorded(team, run)):
                yield run


def _run_of(team: Team, binding: Binding, was_busy: bool) -> AgentPeriod | None:
    node, pane = team.node, binding.pane
    run = AgentPeriod(
        seat=binding.seat,
        generation=binding.generation,
        state="running",
        since_ms=binding.bound_ms,
        harness=binding.harness and binding.harness[:MAX_TEXT],
        definition=binding.definition and binding.definition[:MAX_TEXT],
        spawned_by=binding.spawned_by and binding.spawned_by[:MAX_TEXT],
    )
    is_gone = bindings.is_gone(node.home, binding.process)
    if not (binding.ended or is_gone):
        return run
    until_ms = max(binding.ended_ms or node.now_ms(), run.since_ms)
    if not is_gone or binding.ended in ("released", "superseded"):
        return replace(run, until_ms=until_ms, outcome=binding.leaving or "left")
    noted = recorded_exits(node.home).get(pane.server + pane.id) if pane else None
    is_recent = abs(node.now_ms() - until_ms) < _EXIT_IS_NOTED_MS
    if binding.spawned_by and not noted and is_recent and binding.leaving != "stopped":
        # A process with threads looks ended before it can be reaped, so once may be too early.
        ask_parent_to_reap(binding.process)
        return None
    was_busy = was_busy or _had_task(team, binding)
    run = replace(run, until_ms=until_ms, outcome=_outcome(binding, noted, was_busy))
    if noted:
        until_ms = max(min(until_ms, noted.at_ms), run.since_ms)
        return replace(run, until_ms=until_ms, exit_status=noted.status, signal=noted.signal)
    return run


def _had_task(team: Team, binding: Binding) -> bool:
    """Its tasks may be freed before or after its end is recorded."""
    query = "SELECT 1 FROM tasks WHERE team = ? AND node = ? AND generation = ? LIMIT 1"
    node = team.node
    return binding.left_task or bool(node.db.value(query, team.id, node.me, binding.generation))


def _outcome(binding: Binding, noted: AgentExit | None, was_busy: bool) -> AgentOutcome:
    if binding.leaving == "stopped":
        return "stopped"
    if noted:
        is_clean = noted.status in _CLEAN_STATUSES or (noted.signal or "").lower() in _INTERRUPTS
        return "quit" if is_clean else "died"
    # Only a parent learns an exit status, so an agent that a person started is judged by its hooks.
    harness = find_harness(binding.harness)
    would_have_said = binding.hooks and harness and harness.reports_end
    is_death = was_busy or binding.spawned_by or would_have_said
    return binding.leaving or ("died" if is_death else "ended")

"""This module reports when each agent took a seat of this node, and when and how it left."""

import msgspec

from relayd.common.times import rfc3339
from relayd.seats import bindings
from relayd.seats.bindings import Binding, EndReason
from relayd.seats.directory import Seats
from relayd.seats.exits import AgentExit, recorded_exits
from relayd.teams.directory import Team


class BindingSummary(msgspec.Struct, kw_only=True):
    generation: int
    seat: str
    harness: str | None
    pid: int
    folder: str | None
    started_at: str
    ended: EndReason | None
    ended_at: str | None  # None too if it is gone, and nothing saw it go
    exit_status: int | None
    signal: str | None

    @property
    def outcome(self) -> str:
        if self.signal:
            return f"killed by signal {self.signal}"
        if self.exit_status is not None:
            return f"exited with {self.exit_status}"
        return self.ended or "running"


def binding_history(team: Team, seat: str | None = None, limit: int = 0) -> list[BindingSummary]:
    """The latest, oldest first."""
    node, exits = team.node, recorded_exits(team.node.home)
    generations = node.db.column(
        "SELECT generation FROM bindings WHERE team = ? AND seat = ifnull(?, seat)"
        " ORDER BY generation DESC LIMIT ?",
        *(team.id, seat, limit or -1),
    )
    found = (bindings.by_generation(node, each) for each in reversed(generations))
    seats = Seats(team)
    return [_describe(seats, binding, exits) for binding in found if binding]


def history_since(team: Team, seat: str | None, limit: int, since_ms: int) -> list[BindingSummary]:
    return latest_since(binding_history(team, seat, 0 if since_ms else limit), limit, since_ms)


def latest_since(every: list[BindingSummary], limit: int, since_ms: int) -> list[BindingSummary]:
    """Keep the latest agents that have run at any time since then. 0 sets no bound."""
    start = rfc3339(since_ms)
    return [s for s in every if not s.ended or (s.ended_at or s.started_at) >= start][-limit:]


def _describe(seats: Seats, binding: Binding, exits: dict[str, AgentExit]) -> BindingSummary:
    node, ended, pane = seats.team.node, binding.ended, binding.pane
    if ended is None and bindings.is_gone(node.home, binding.process):
        ended = "exited"
    noted = exits.get(pane.server + pane.id) if pane and ended == "exited" else None
    ended_ms = min(filter(None, (binding.ended_ms, noted.at_ms if noted else None)), default=None)
    return BindingSummary(
        generation=binding.generation,
        seat=seats.label(binding.seat, node.me),
        harness=binding.harness,
        pid=binding.process.pid,
        folder=binding.folder,
        started_at=rfc3339(binding.bound_ms),
        ended=ended,
        ended_at=rfc3339(ended_ms) if ended_ms else None,
        exit_status=noted.status if noted else None,
        signal=noted.signal if noted else None,
    )

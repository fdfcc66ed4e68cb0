"""When each agent took a seat of this node, and when and how it left."""

import msgspec

from relayd.control.exits import Exit, noted_exits
from relayd.seats import bindings
from relayd.seats.bindings import Binding, Ending
from relayd.teams.directory import Team
from relayd.times import rfc3339


class Stay(msgspec.Struct, kw_only=True):
    generation: int
    seat: str
    harness: str | None
    pid: int
    folder: str | None
    started_at: str
    ended: Ending | None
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


def stays(team: Team, seat: str | None = None, limit: int = 0) -> list[Stay]:
    """The latest, oldest first."""
    node, exits = team.node, noted_exits(team.node.home)
    generations = node.db.column(
        "SELECT generation FROM bindings WHERE team = ? AND seat = ifnull(?, seat)"
        " ORDER BY generation DESC LIMIT ?",
        *(team.id, seat, limit or -1),
    )
    found = (bindings.by_generation(node, each) for each in reversed(generations))
    return [_describe(binding, exits) for binding in found if binding]


def _describe(binding: Binding, exits: dict[str, Exit]) -> Stay:
    ended, pane = binding.ended, binding.pane
    if ended is None and binding.process.fate() == "dead":
        ended = "exited"
    noted = exits.get(pane.server + pane.id) if pane and ended == "exited" else None
    ended_ms = min(filter(None, (binding.ended_ms, noted.at_ms if noted else None)), default=None)
    return Stay(
        generation=binding.generation,
        seat=binding.seat,
        harness=binding.harness,
        pid=binding.process.pid,
        folder=binding.folder,
        started_at=rfc3339(binding.bound_ms),
        ended=ended,
        ended_at=rfc3339(ended_ms) if ended_ms else None,
        exit_status=noted.status if noted else None,
        signal=noted.signal if noted else None,
    )

"""A period is a time in which one agent ran, waited for a person, was limited or was stalled."""

from typing import Annotated, ClassVar, Literal

import msgspec

from relayd.common.text import one_line
from relayd.seats.events import require_seat_name
from relayd.seats.health import ShortText
from relayd.store.node import Node
from relayd.store.payloads import Payload
from relayd.teams.directory import Team
from relayd_sync.storage.events import WallMs
from relayd_sync.storage.log import LogEntry

PeriodState = Literal["running", "waiting", "limited", "stalled"]
# It `left` its seat and may still run. It `ended` if nothing shows whether it meant to.
AgentOutcome = Literal["died", "stopped", "quit", "left", "ended"]

SCHEMA = """
CREATE TABLE agent_periods (
    team BLOB NOT NULL, seat TEXT NOT NULL, state TEXT NOT NULL, since_ms INTEGER NOT NULL,
    node BLOB NOT NULL, generation INTEGER NOT NULL, until_ms INTEGER, outcome TEXT,
    period BLOB NOT NULL,
    PRIMARY KEY (team, seat, state, since_ms, node, generation)
) WITHOUT ROWID;
CREATE INDEX periods_by_end ON agent_periods (team, until_ms);
CREATE INDEX periods_by_generation ON agent_periods (team, node, generation);
CREATE INDEX deaths ON agent_periods (team, until_ms) WHERE outcome = 'died';
"""


class AgentPeriod(Payload, kw_only=True):
    """The agent's node records this when the period begins, and again with its end."""

    kind: ClassVar[str] = "agent.period"
    seat: str
    generation: Annotated[int, msgspec.Meta(ge=0, le=2**62)]
    state: PeriodState
    since_ms: WallMs
    until_ms: WallMs | None = None
    reason: ShortText = ""  # never secret: a tool's name, and not its command
    fix: ShortText = ""
    harness: ShortText | None = None
    spawned_by: ShortText | None = None
    outcome: AgentOutcome | None = None  # of a `running` period that has ended
    exit_status: int | None = None
    signal: ShortText | None = None
    definition: ShortText | None = None

    @property
    def agent(self) -> str | None:
        """What to give `spawn` to start another like it."""
        return self.definition or self.harness

    @property
    def ending(self) -> str:
        """How the agent ended, as words that follow its name."""
        if self.outcome == "died" and self.signal:
            return f"was killed by signal {one_line(self.signal)}"
        if self.outcome == "died":
            status = "unknown" if self.exit_status is None else self.exit_status
            return f"died (exit status {status})"
        words = {"stopped": "was stopped", "left": "left its seat", None: "is running"}
        return words.get(self.outcome) or str(self.outcome)

    def check(self) -> None:
        require_seat_name(self.seat)

    def apply(self, node: Node, entry: LogEntry) -> None:
        # The later end wins, then the greater bytes, so the order of arrival plays no part.
        node.db.run(
            "INSERT INTO agent_periods VALUES (?, ?, ?, ?, ?, ?, ?7, ?8, ?9)"
            " ON CONFLICT DO UPDATE SET until_ms = ?7, outcome = ?8, period = ?9"
            " WHERE (ifnull(?7, -1), ?9) > (ifnull(until_ms, -1), period)",
            *(entry.team, self.seat, self.state, self.since_ms, entry.event.author),
            *(self.generation, self.until_ms, self.outcome, entry.event.payload),
        )


NodePeriod = tuple[bytes, AgentPeriod]  # with the key of the agent's node
_decoder = msgspec.msgpack.Decoder(AgentPeriod)


def _select(team: Team, index: str, where: str, *values: object) -> list[NodePeriod]:
    query = f"SELECT node, period FROM agent_periods INDEXED BY {index} WHERE team = ? AND {where}"
    rows = team.node.db.rows(f"{query} ORDER BY since_ms", team.id, *values)
    return [(key, _decoder.decode(packed)) for key, packed in rows]


def last_agent(team: Team, seat: str, key: bytes) -> str | None:
    """Name the agent that last ran in a seat of this node or another."""
    packed = team.node.db.value(
        "SELECT period FROM agent_periods WHERE team = ? AND seat = ? AND state = 'running'"
        " AND node = ? ORDER BY since_ms DESC LIMIT 1",
        *(team.id, seat, key),
    )
    return _decoder.decode(packed).agent if packed else None


def open_periods(team: Team) -> list[NodePeriod]:
    """Those of the team's members that have not ended, oldest first."""
    found = _select(team, "periods_by_end", "until_ms IS NULL")
    return [(key, period) for key, period in found if key in team.members]


def periods_since(team: Team, since_ms: int) -> list[NodePeriod]:
    """Those that were open at that time or later, oldest first."""
    ended = _select(team, "periods_by_end", "until_ms >= ?", since_ms)
    return sorted([*ended, *open_periods(team)], key=lambda each: each[1].since_ms)


def deaths_since(team: Team, since_ms: int) -> list[NodePeriod]:
    return _select(team, "deaths", "outcome = 'died' AND until_ms >= ?", since_ms)


def last_end_ms(team: Team, seat: str, key: bytes) -> int | None:
    """When the seat's latest agent ended, if it has."""
    query = (
        "SELECT until_ms FROM agent_periods WHERE team = ? AND seat = ? AND state = 'running'"
        " AND +node = ? ORDER BY since_ms DESC LIMIT 1"
    )
    until_ms: int | None = team.node.db.value(query, team.id, seat, key)
    return until_ms


def count_later(team: Team, seat: str, state: PeriodState, after_ms: int) -> int:
    """How many such periods have begun in the seat since that time."""
    query = (
        "SELECT count(*) FROM agent_periods WHERE team = ? AND seat = ? AND state = ?"
        " AND since_ms > ?"
    )
    return int(team.node.db.value(query, team.id, seat, state, after_ms))


def is_recorded(team: Team, period: AgentPeriod) -> bool:
    query = "SELECT 1 FROM agent_periods WHERE (team, seat, state, since_ms, node) = (?,?,?,?,?)"
    key = (team.id, period.seat, period.state, period.since_ms, team.node.me)
    return bool(team.node.db.value(query, *key))

"""This module writes the periods of this node's agents to the log, and keeps them few."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from relayd.activity.periods import AgentPeriod, count_later, is_recorded, open_periods
from relayd.activity.runs import unrecorded_runs
from relayd.daemon.runtime import Runtime
from relayd.mail.inbox import has_waking_mail
from relayd.seats import bindings
from relayd.seats.bindings import Binding
from relayd.seats.directory import Seats
from relayd.seats.health import SeatHealth
from relayd.store.node import Node
from relayd.teams.directory import Team, all_teams
from relayd.wake import usage_limits
from relayd.wake.waker import Waker
from relayd_sync.storage.async_store import Notifier

_GATHER_S = 0.2
_RECHECK_S = 0.5
_SHORTEST_WAIT_MS = 1000
# Past this many periods of one kind in an hour, a seat's next is recorded only if it lasts.
_MAX_PER_HOUR = 30
_LASTING_MS = 300_000
# A reminder's turn, or a restart of the daemon, hides a stall for a moment without ending it.
_STALL_IS_OVER_MS = 90_000


class ActivityRecorder:
    def __init__(self, runtime: Runtime) -> None:
        self._store, self._presence = runtime.store, runtime.part(Waker).presence
        self._busy: set[int] = set()
        self._stall_missing_ms: dict[int, int] = {}
        self._changed = Notifier()
        self._store.changed.listeners.add(self._changed.notify)
        self._presence.changed.listeners.add(self._on_presence)
        runtime.jobs.start("recording agents", self._step, on=self._changed, gather_s=_GATHER_S)

    def _on_presence(self) -> None:
        for generation, health in self._presence.own().items():
            is_busy = health.presence in ("thinking", "waiting")
            (self._busy.add if is_busy else self._busy.discard)(generation)
        self._changed.notify()

    async def _step(self) -> float | None:
        found = await self._store.read(partial(self._due, self._presence.own(), set(self._busy)))
        if due := [(team, period) for team, period in found if period]:
            await self._store.write(partial(_record, due))
            self._busy -= {period.generation for _, period in due if period.outcome}
        return _RECHECK_S if len(due) < len(found) else None

    def _due(
        self, healths: dict[int, SeatHealth], busy: set[int], node: Node
    ) -> list[tuple[bytes, AgentPeriod | None]]:
        """None stands for a period that may be due soon."""
        if not bindings.any_exist(node):
            return []
        return [
            (team.id, period)
            for team in all_teams(node)
            if node.me in team.members
            for period in (*unrecorded_runs(team, busy), *self._holdups(team, healths))
        ]

    def _holdups(self, team: Team, healths: dict[int, SeatHealth]) -> Iterator[AgentPeriod | None]:
        node, now_ms = team.node, team.node.now_ms()
        seated = {each.generation: each for each in bindings.active(node) if each.team == team.id}
        current = {
            (generation, period.state): period
            for generation, binding in seated.items()
            for period in _holdups_of(node, binding, healths.get(generation))
        }
        for key, known in open_periods(team):
            if key != node.me or known.state == "running":
                continue
            same = current.pop((known.generation, known.state), None)
            if known.state == "stalled":
                if not self._is_stall_over(team, known, bool(same), known.generation in seated):
                    yield from [] if same else [None]
                    continue
            elif same and same.since_ms == known.since_ms:
                continue
            elif known.generation in seated and known.generation not in healths:
                continue  # This daemon has not looked at the agent yet.
            yield replace(known, until_ms=max(now_ms, known.since_ms))
            yield None  # Another may have begun.
        for period in current.values():
            recent = count_later(team, period.seat, period.state, now_ms - 3_600_000)
            least_ms = _SHORTEST_WAIT_MS if period.state == "waiting" else 0
            least_ms = _LASTING_MS if recent >= _MAX_PER_HOUR else least_ms
            if not is_recorded(team, period):
                yield period if abs(now_ms - period.since_ms) >= least_ms else None

    def _is_stall_over(
        self, team: Team, stall: AgentPeriod, is_seen: bool, is_seated: bool
    ) -> bool:
        now_ms = team.node.now_ms()
        missing_ms = self._stall_missing_ms.pop(stall.generation, now_ms)
        if not (is_seated and has_waking_mail(Seats(team), stall.seat, team.node.me)):
            return True
        if is_seen:
            return False
        if abs(now_ms - missing_ms) >= _STALL_IS_OVER_MS:
            return True
        self._stall_missing_ms[stall.generation] = missing_ms
        return False


def _holdups_of(node: Node, binding: Binding, health: SeatHealth | None) -> Iterator[AgentPeriod]:
    period = partial(AgentPeriod, seat=binding.seat, generation=binding.generation)
    if limit := usage_limits.current(node, binding.generation):
        yield period(state="limited", since_ms=limit.since_ms, reason=limit.words)
    if health and health.waiting_since_ms:
        reason = health.waiting_for or ""
        yield period(state="waiting", since_ms=health.waiting_since_ms, reason=reason)
    if health and (stall := health.stall):
        yield period(state="stalled", since_ms=stall.since_ms, reason=stall.why, fix=stall.fix)


def _record(due: list[tuple[bytes, AgentPeriod]], node: Node) -> None:
    with node.transaction():
        for team, period in due:
            node.record(team, period)

"""This module tells a task's leads when its worker has long waited on a person, or been idle.

The worker's node speaks, or for a node of format 1 the one that added the task. When each rest
began is stored, so a restart neither begins the wait again nor repeats the mail.
"""

from collections.abc import Callable, Iterator
from functools import partial

import msgspec

from relayd.common import config
from relayd.common.home import Home
from relayd.common.times import local_time, parse_duration, rfc3339
from relayd.mail.system_mail import was_sent
from relayd.seats.directory import Seats
from relayd.seats.health import Presence, SeatHealth, read_health_reports
from relayd.store.node import Node
from relayd.tasks.fold import TaskStep
from relayd.tasks.leads import leads_of, tell_leads
from relayd.tasks.tables import load_step
from relayd.tasks.views import author
from relayd.teams.directory import Team, all_teams, team_by_id
from relayd_sync.links.report import reachable_nodes

_RESTS = "resting_workers"  # a setting: each `_Rest`, by the claim that its worker holds
_TASKS_PER_WORKER = 20
_WORDS: dict[Presence, tuple[str, str, str]] = {
    "idle": ("has an idle worker", "has been idle", "Write to it, or look with `relayd peek`."),
    "waiting": (
        "waits on a person",
        "has waited on a person",
        "Only a person can answer; `relayd attention` shows them what for.",
    ),
    "limited": (
        "waits on a usage limit",
        "has been at a usage limit",
        "It is tried again every few minutes.",
    ),
}


class TaskSettings(config.ConfigSection, frozen=True):
    """These say for how long a worker rests before its leads are told."""

    waiting_after: str = "5m"
    idle_after: str = "10m"

    def __post_init__(self) -> None:
        self.require_durations("waiting_after", "idle_after")


def patience_s(home: Home) -> dict[Presence, float]:
    chosen = config.section(home, "tasks", TaskSettings)
    waiting = parse_duration(chosen.waiting_after)
    return {"waiting": waiting, "limited": waiting, "idle": parse_duration(chosen.idle_after)}


class _Rest(msgspec.Struct, frozen=True):
    team: bytes
    task: bytes
    presence: Presence
    since_ms: int


def report_resting_workers(node: Node) -> Iterator[Callable[[Node], None] | float]:
    before, now_ms = node.setting(_RESTS, dict[bytes, _Rest], {}), node.now_ms()
    rests, seen = {}, []
    for team, task, claim, health in _held_tasks(node, before):
        rest, presence = before.get(claim.id), health and health.presence
        if health and health.limit:  # It is one rest, however many turns are tried meanwhile.
            rest = _Rest(team.id, task, "limited", health.limit.since_ms)
        elif presence and (rest is None or rest.presence != presence or rest.since_ms > now_ms):
            rest = _Rest(team.id, task, presence, now_ms)
        if rest:
            rests[claim.id] = rest
            seen += [(team, claim, rest)] if presence else []
    if rests != before:
        yield lambda node: node.set_setting(_RESTS, rests)
    patience = patience_s(node.home) if seen else {}
    for team, claim, rest in seen:
        left_s = patience[rest.presence] - (now_ms - rest.since_ms) / 1000
        if left_s > 0:
            yield left_s
        elif any(
            not was_sent(node, f"lead {_key(claim, rest)} {role}")
            for role in leads_of(Seats(team), rest.task, claim)
        ):
            yield partial(_tell, claim=claim, rest=rest)


def _held_tasks(
    node: Node, before: dict[bytes, _Rest]
) -> Iterator[tuple[Team, bytes, TaskStep, SeatHealth | None]]:
    """Those that this node speaks for, whose worker rests, or did and is not heard from now."""
    reports, heard = read_health_reports(node.home), set()
    teams = {team.id: team for team in all_teams(node) if node.me in team.members}
    for team in teams.values():
        reachable = {node.me, *reachable_nodes(node.home.link_report, team.id)}
        for key, report in reports.get(team.id, {}).items():
            for name, health in report.seats.items() if key in reachable else ():
                if health.presence:
                    heard.add((team.id, name, key))
                if health.presence is None or health.presence not in _WORDS:
                    continue
                # A worker that has blocked its task has said why it is idle.
                for task, claim_id in node.db.rows(
                    "SELECT id, claim FROM tasks INDEXED BY tasks_held WHERE team = ? AND node = ?"
                    " AND seat = ? AND claim IS NOT NULL AND (state = 'active' OR ?) LIMIT ?",
                    *(team.id, key, name, health.presence != "idle", _TASKS_PER_WORKER),
                ):
                    claim = load_step(node, claim_id)
                    if (claim if claim.change.tells else load_step(node, task)).node == node.me:
                        yield team, task, claim, health
    for claim_id, rest in before.items():
        query = "SELECT 1 FROM tasks WHERE id = ? AND claim = ?"
        if rest.team in teams and node.db.value(query, rest.task, claim_id):
            claim = load_step(node, claim_id)
            if (rest.team, *claim.seat) not in heard:
                yield teams[rest.team], rest.task, claim, None


def _key(claim: TaskStep, rest: _Rest) -> str:
    return f"rest {claim.id.hex()} {rest.since_ms}"


def _tell(node: Node, claim: TaskStep, rest: _Rest) -> None:
    seats, (news, state, advice) = Seats(team_by_id(node, rest.team)), _WORDS[rest.presence]
    since = local_time(rfc3339(rest.since_ms))
    details = [f"{author(seats, claim)} still holds it, and {state} since {since}.", advice]
    leads = leads_of(seats, rest.task, claim)
    tell_leads(seats, rest.task, leads, news, details, _key(claim, rest))

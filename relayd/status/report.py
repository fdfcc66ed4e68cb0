"""This module tells what has happened in the fleet since some time. It needs no daemon."""

from collections.abc import Iterator
from datetime import datetime
from typing import Annotated

import msgspec

from relayd.activity.periods import AgentPeriod, periods_since
from relayd.common.dates import parse_since
from relayd.common.schema_types import Request, about
from relayd.common.text import one_line, pluralize
from relayd.common.times import rfc3339
from relayd.mail.messages import load_header
from relayd.mail.tables import MOVED_BACK
from relayd.seats.caller import Caller, binding_of, identify, user_name
from relayd.seats.directory import Seats
from relayd.seats.events import PERSON_SUFFIX
from relayd.status.attention import list_attention
from relayd.store.node import Node
from relayd.tasks.tables import load_task
from relayd.tasks.views import author, summarise
from relayd.teams.directory import select_teams

DEFAULT_SINCE = "12h"
_WAITS = {"waiting": "a person", "limited": "a usage limit", "stalled": "a wake"}
_LEFT = "FROM tasks WHERE team = ? AND state IN ('blocked', 'handed_over', 'active', 'ready')"
_MAIL = f"""
SELECT sender, m.node, count(DISTINCT pos), max(pos) FROM (
    SELECT pos, sender, node FROM messages INDEXED BY messages_in_order
    WHERE team = ?1 AND hlc >= ?2 AND room_pos IS NULL AND NOT is_copy
    UNION ALL
    SELECT post.pos, sender, post.node FROM rooms CROSS JOIN messages post
    ON room_pos = rooms.pos AND post.hlc >= ?2 WHERE rooms.team = ?1
    UNION ALL
    SELECT pos, sender, node FROM {MOVED_BACK}
) m CROSS JOIN deliveries USING (pos) WHERE seat = ?4 AND NOT withdrawn GROUP BY 1, 2
"""


class ReportRequest(Request, kw_only=True):
    since: Annotated[str, about("Such as 12h, 22:00 or yesterday.", "TIME")] = DEFAULT_SINCE
    team: str | None = None
    limit: Annotated[int, msgspec.Meta(ge=0, le=2**62, description="In a section; 0 is all.")] = 50


class ReportItem(msgspec.Struct, kw_only=True):
    team: str
    node: str | None
    seat: str | None
    at: str
    text: str
    id: str | None = None  # of a task, or of a sender's last message
    seconds: int | None = None  # of a wait


class ReportSection(msgspec.Struct):
    count: int = 0  # with those that `items` leaves out
    items: list[ReportItem] = []


class FleetReport(msgspec.Struct, kw_only=True):
    since: str
    until: str
    tasks_finished: ReportSection
    tasks_left: ReportSection
    agents_started: ReportSection
    agents_ended: ReportSection
    waits: ReportSection
    mail: ReportSection  # one item for each sender

    def sections(self) -> dict[str, ReportSection]:
        return {
            "Tasks finished": self.tasks_finished,
            "Tasks left": self.tasks_left,
            "Agents started": self.agents_started,
            "Agents ended": self.agents_ended,
            "Waited": self.waits,
            "Wrote to you": self.mail,
        }


# Of a section's items, those of the least rank are shown first, and then the newest.
_Ranked = tuple[int, ReportItem]


def report(node: Node, caller: Caller, request: ReportRequest) -> FleetReport:
    """A seat gets its own team and mail. A person or a script gets the owner's, in every team."""
    now_ms = node.now_ms()
    since_ms = parse_since(request.since, now_ms)
    held = binding_of(node, caller)
    if caller.seat or (held and held.ended != "released"):
        actor = identify(node, msgspec.structs.replace(caller, team=request.team or caller.team))
        teams, reader = [actor.team], actor.seat.name
    else:
        teams, reader = select_teams(node, request.team), user_name() + PERSON_SUFFIX

    def section(ranked: list[_Ranked], count: int = 0) -> ReportSection:
        ranked.sort(key=lambda each: each[1].at, reverse=True)
        ranked.sort(key=lambda each: each[0])
        items = [item for _, item in ranked[: request.limit or None]]
        return ReportSection(count or len(ranked), items)

    approvals = list(_open_approvals(node, [team.name for team in teams]))
    with node.db.snapshot():
        every = [Seats(team) for team in teams]
        periods = [(s, key, each) for s in every for key, each in periods_since(s.team, since_ms)]
        runs = [each for each in periods if each[2].state == "running"]
        return FleetReport(
            since=rfc3339(since_ms),
            until=rfc3339(now_ms),
            tasks_finished=section([item for s in every for item in _finished(s, since_ms)]),
            tasks_left=section(
                [item for s in every for item in _left(s, request.limit)],
                sum(node.db.value(f"SELECT count(*) {_LEFT}", team.id) for team in teams),
            ),
            agents_started=section([_start(*run) for run in runs if run[2].since_ms >= since_ms]),
            agents_ended=section([_end(*run) for run in runs if run[2].until_ms is not None]),
            waits=section(
                [_wait(*each) for each in periods if each[2].state in _WAITS] + approvals
            ),
            mail=section([item for s in every for item in _senders(s, reader, since_ms)]),
        )


def format_duration(seconds: int) -> str:
    minutes, hours = seconds // 60, seconds // 3600
    return f"{hours}h {minutes % 60}m" if hours else f"{minutes}m" if minutes else f"{seconds}s"


def _item(seats: Seats, seat: str, key: bytes, at_ms: int, text: str) -> ReportItem:
    team, name = seats.team, seat.removesuffix(PERSON_SUFFIX)
    where = team.node_name(key)
    return ReportItem(team=team.name, node=where, seat=name, at=rfc3339(at_ms), text=one_line(text))


def _finished(seats: Seats, since_ms: int) -> Iterator[_Ranked]:
    node = seats.team.node
    for task_id in node.db.column(
        "SELECT DISTINCT task FROM task_steps s INDEXED BY task_steps_by_time"
        " CROSS JOIN tasks t ON t.id = task WHERE s.team = ? AND at_ms >= ? AND state = 'done'",
        *(seats.team.id, since_ms),
    ):
        task = load_task(node, task_id)
        if task.moved.at_ms >= since_ms:
            text = f"by {author(seats, task.moved)}: {task.fields.title}"
            item = _item(seats, *task.moved.seat, task.moved.at_ms, text)
            item.id = task_id.hex()
            yield 0, item


def _left(seats: Seats, limit: int) -> Iterator[_Ranked]:
    """Those that somebody has begun and nobody works on come first."""
    node = seats.team.node
    for rank, task_id in node.db.rows(
        f"SELECT (state = 'active') + 2 * (node IS NULL), id {_LEFT} ORDER BY 1, priority LIMIT ?",
        *(seats.team.id, limit or -1),
    ):
        task = load_task(node, task_id)
        shown, moved = summarise(seats, task_id, task), task.holder or task.moved
        state = "abandoned" if moved.change.move == "abandon" else shown.state.replace("_", " ")
        whose = f"held by {shown.owner}" if shown.owner else f"by {author(seats, moved)}"
        text = f"{state}{'' if rank > 1 else f' ({whose})'}: {shown.title}"
        item = _item(seats, *moved.seat, task.updated_ms, text)
        item.id = shown.id
        if rank > 1:
            item.seat = item.node = None
        yield rank, item


def _of_agent(seats: Seats, key: bytes, period: AgentPeriod, at_ms: int, words: str) -> ReportItem:
    text = f"{seats.label(period.seat, key)} on {seats.team.node_name(key)} {words}"
    return _item(seats, period.seat, key, at_ms, text)


def _start(seats: Seats, key: bytes, run: AgentPeriod) -> _Ranked:
    harness = f" ({run.harness})" if run.harness else ""
    return 0, _of_agent(seats, key, run, run.since_ms, f"started{harness}")


def _end(seats: Seats, key: bytes, run: AgentPeriod) -> _Ranked:
    return run.outcome != "died", _of_agent(seats, key, run, run.until_ms or 0, run.ending)


def _wait(seats: Seats, key: bytes, period: AgentPeriod) -> _Ranked:
    seconds = max(0, (period.until_ms or seats.team.node.now_ms()) - period.since_ms) // 1000
    verb, length = "waited" if period.until_ms else "has waited", format_duration(seconds)
    why = f": {period.reason}" if period.reason else ""
    words = f"{verb} {length} for {_WAITS[period.state]}{why}"
    item = _of_agent(seats, key, period, period.since_ms, words)
    item.seconds = seconds
    return -seconds, item


def _open_approvals(node: Node, teams: list[str]) -> Iterator[_Ranked]:
    """The log has an approval only once it is settled."""
    for each in list_attention(node):
        if each.kind == "approval" and each.team in teams:
            began = datetime.fromisoformat(each.since).timestamp()
            seconds = max(0, int(node.now_ms() / 1000 - began))
            text = f"An approval on {each.node} has waited {format_duration(seconds)}: {each.text}"
            item = ReportItem(
                team=each.team or "", node=each.node, seat=each.seat, at=each.since, text=text
            )
            item.seconds = seconds
            yield -seconds, item


def _senders(seats: Seats, reader: str, since_ms: int) -> Iterator[_Ranked]:
    node = seats.team.node
    rows = node.db.rows(_MAIL, seats.team.id, since_ms * 1000, node.now_ms() * 1000, reader)
    for sender, key, count, pos in rows:
        last = load_header(seats, pos)
        text = f"{last.sender_at_node}, {pluralize(count, 'message')}: {last.subject}"
        text += f" [{last.stale}]" if last.stale else ""
        item = _item(seats, sender, key, 0, text)
        item.id, item.at = last.id, last.sent_at
        yield 0, item

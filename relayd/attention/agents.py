"""This module lists the agents that wait at a prompt, have died, are stalled or are broken."""

import shlex
from collections.abc import Iterator

from relayd.activity.periods import AgentPeriod, count_later, deaths_since, open_periods
from relayd.activity.runs import unrecorded_runs
from relayd.attention.model import AttentionItem, AttentionKind, item_id
from relayd.common.text import one_line
from relayd.common.times import rfc3339
from relayd.mail.inbox import has_waking_mail
from relayd.seats import bindings
from relayd.seats.directory import Seats
from relayd.seats.health import HealthReport, SeatHealth
from relayd.seats.recognition import WORKER
from relayd.store.node import Node

_DEATH_IS_SHOWN_MS = 7 * 86_400_000


def agent_items(seats: Seats, reports: dict[bytes, HealthReport]) -> Iterator[AttentionItem]:
    """Live state comes from the nodes' reports, and the log has what they could not deliver."""
    team, periods = seats.team, open_periods(seats.team)
    ended = "SELECT 1 FROM agent_periods INDEXED BY periods_by_generation WHERE team = ?"
    ended += " AND node = ? AND generation = ? AND until_ms IS NOT NULL"
    ended += " AND (state = 'running' AND until_ms > ? OR state = 'waiting' AND since_ms = ?)"
    for key, report in reports.items():
        for name, health in report.seats.items():
            if not (health.waiting_since_ms or health.state == "broken"):
                continue
            facts = (key, health.generation, report.at * 1000 - 60_000, health.waiting_since_ms)
            is_over = team.node.db.value(ended, team.id, *facts)
            if not is_over and _is_current(seats, key, name, health.generation):
                yield from _reported(seats, key, name, health, int(report.at * 1000))
    limited = {(key, each.generation) for key, each in periods if each.state == "limited"}
    for key, period in periods:
        if period.state == "running" or not _is_current(seats, key, period.seat, period.generation):
            continue
        if period.state == "waiting":
            if key not in reports or reports[key].at * 1000 < period.since_ms:
                yield _prompt(seats, key, period)
        elif period.state == "limited":
            text = f"has met a usage limit: {period.reason}"
            yield _item(seats, key, period, "stalled", text, "Wait, or raise the limit.")
        elif (key, period.generation) not in limited and has_waking_mail(seats, period.seat, key):
            text = f"leaves its mail unread: {period.reason}"
            yield _item(seats, key, period, "stalled", text, period.fix)
    yield from _deaths(seats)


def _is_open(seats: Seats, key: bytes, name: str) -> bool:
    seat = seats.get(name, key)
    return seat is not None and seats.is_open(seat)


def _is_current(seats: Seats, key: bytes, name: str, generation: int) -> bool:
    node = seats.team.node
    if key == node.me:
        held = bindings.holder(node, seats.team.id, name)
        return held is not None and held.generation == generation
    return _is_open(seats, key, name)


def _reported(
    seats: Seats, key: bytes, name: str, health: SeatHealth, heard_ms: int
) -> Iterator[AttentionItem]:
    since_ms = health.waiting_since_ms or health.broken_since_ms or heard_ms
    period = AgentPeriod(
        seat=name,
        generation=health.generation,
        state="waiting",
        since_ms=since_ms,
        reason=health.waiting_for or "",
    )
    if health.waiting_since_ms:
        yield _prompt(seats, key, period)
    else:
        yield _item(seats, key, period, "problem", f"is broken: {health.reason}", health.fix or "")


def _prompt(seats: Seats, key: bytes, period: AgentPeriod) -> AttentionItem:
    text = f"waits for permission to use {period.reason}" if period.reason else "waits at a prompt"
    return _item(seats, key, period, "prompt", text, "Answer it in its terminal.")


def _deaths(seats: Seats) -> Iterator[AttentionItem]:
    team, node = seats.team, seats.team.node
    unrecorded = [(node.me, run) for run in unrecorded_runs(team) if run and run.outcome == "died"]
    for key, run in (*deaths_since(team, node.now_ms() - _DEATH_IS_SHOWN_MS), *unrecorded):
        latest = bindings.latest(node, team.id, run.seat) if key == node.me else None
        if (
            _is_open(seats, key, run.seat)
            and not (latest and latest.generation > run.generation)
            and not count_later(team, run.seat, "running", run.since_ms)
        ):
            yield _item(seats, key, run, "died", run.ending, "")


def _has_pane(node: Node, generation: int) -> bool:
    binding = bindings.by_generation(node, generation)
    return bool(binding and binding.pane)


def _item(
    seats: Seats, key: bytes, period: AgentPeriod, kind: AttentionKind, text: str, advice: str
) -> AttentionItem:
    team, address = seats.team, seats.address(period.seat, key)
    where, of_team = team.node_name(key), f"--team {shlex.quote(team.name)}"
    identity = item_id(team.id, key, period.seat, kind, period.generation, period.since_ms)
    label = seats.label(period.seat, key)
    if kind == "died":
        on_node = "" if key == team.node.me else f" --node {shlex.quote(where)}"
        agent = shlex.quote(one_line(period.agent or "AGENT"))
        start = f"`relayd spawn {agent} --name {shlex.quote(label)}{on_node} {of_team}`"
        if period.harness == WORKER and not period.definition:
            start = f"`relayd work --name {shlex.quote(label)} {of_team} -- COMMAND` on {where}"
        step = f"Start another with {start}, or run `relayd attention dismiss {identity}`."
    elif key == team.node.me and not _has_pane(team.node, period.generation):
        step = advice
    else:
        verb = "attach" if key == team.node.me else "peek"
        step = f"{advice} `relayd {verb} {shlex.quote(address)} {of_team}` shows its screen."
    return AttentionItem(
        id=identity,
        kind=kind,
        node=where,
        seat=address,
        since=rfc3339(period.until_ms or period.since_ms),
        text=one_line(f"{label} on {where} {text}").removesuffix(".") + ".",
        next_step=one_line(step),
        team=team.name,
    )

"""This module reports the state of each seat of a team."""

import os
import time

import msgspec

from relayd.activity.periods import last_end_ms
from relayd.common.text import one_line
from relayd.common.times import format_age, rfc3339
from relayd.daemon.record import running_daemon
from relayd.mail.inbox import counts
from relayd.seats import bindings
from relayd.seats.directory import Seat, Seats
from relayd.seats.health import HealthReport, SeatHealth, read_health_reports
from relayd.seats.manage import local_seat
from relayd.status.model import HeldTask, SeatStatus
from relayd.tasks.tables import load_task
from relayd.teams.directory import Team
from relayd_sync.links.report import NodeContact


def seat_statuses(
    seats: Seats, shown: list[Seat], contacts: dict[bytes, NodeContact]
) -> list[SeatStatus]:
    words = read_health_reports(seats.team.node.home).get(seats.team.id, {})
    return [_describe(seats, s, contacts.get(s.node), words.get(s.node)) for s in shown]


def local_seat_status(team: Team, name: str) -> SeatStatus:
    seats, node = Seats(team), team.node
    word = read_health_reports(node.home).get(team.id, {}).get(node.me)
    return _describe(seats, local_seat(seats, name), None, word)


def _describe(
    seats: Seats, seat: Seat, contact: NodeContact | None, word: HealthReport | None
) -> SeatStatus:
    mail, node_name = counts(seats, seat), seats.team.node_name(seat.node)
    status = SeatStatus(
        name=seats.address(seat.name, seat.node),
        node=node_name,
        state="offline",
        reason="a person's mailbox" if seat.is_person else "no agent is running; mail waits",
        unread=mail.unread,
        unnoticed=mail.unnoticed,
        tags=list(seat.tags),
        person=seat.is_person,
        tasks=_held_tasks(seats.team, seat),
    )
    is_ours, health = seat.node == seats.team.node.me, word.seats.get(seat.name) if word else None
    if health := _current_health(seats, seat, health) if is_ours else health:
        status.state, status.presence = health.state, health.presence
        status.generation = health.generation
        texts = (health.harness, health.route, health.fix)
        status.harness, status.route, status.fix = (text and one_line(text) for text in texts)
        status.reason = one_line(health.reason)
        if limit := health.limit:
            status.limit, status.limited_since = one_line(limit.words), rfc3339(limit.since_ms)
        if stall := health.stall:
            status.stall, status.stalled_since = one_line(stall.why), rfc3339(stall.since_ms)
            status.fix = status.fix or one_line(stall.fix)
        status.since = status.limited_since or (rfc3339(ms) if (ms := health.since_ms) else None)
        is_woken = status.route and not (is_ours and running_daemon(seats.team.node.home) is None)
        is_well = health.state == "here" and is_woken
        status.concern = status.limit or status.stall or (None if is_well else status.reason)
    elif ended_ms := last_end_ms(seats.team, seat.name, seat.node):
        status.since = rfc3339(ended_ms)
    if not is_ours:
        reachable = contact is not None and contact.reachable
        said = f"; {'' if reachable else 'then: '}{status.reason}" if word or reachable else ""
        status.last_state = (health.state if health else "offline") if said else None
        status.state, status.reachable = "not_here", reachable
        status.presence = status.presence if reachable else "unreachable"
        status.reason = f"on {node_name}, {_describe_contact(contact)}{said}"
        status.last_heard = rfc3339(int(contact.last_seen * 1000)) if contact else None
        if not reachable:
            then = health and (health.presence or health.state)
            status.since = status.last_heard
            status.concern = _describe_contact(contact) + (f"; then {then}" if then else "")
    return status


def _held_tasks(team: Team, seat: Seat) -> list[HeldTask]:
    held = team.node.db.rows(
        "SELECT id, state FROM tasks INDEXED BY tasks_held"
        " WHERE team = ? AND node = ? AND seat = ? AND claim IS NOT NULL"
        " AND state IN ('active', 'blocked') ORDER BY state, priority, hlc",
        *(team.id, seat.node, seat.name),
    )
    return [
        HeldTask(task.hex(), one_line(load_task(team.node, task).fields.title or ""), state)
        for task, state in held
    ]


def _current_health(seats: Seats, seat: Seat, reported: SeatHealth | None) -> SeatHealth | None:
    """Use the daemon's report if it is about the current agent; otherwise check directly."""
    node = seats.team.node
    binding = bindings.holder(node, seats.team.id, seat.name)
    if binding is None:
        return None
    running = running_daemon(node.home)
    if running and reported and reported.generation == binding.generation:
        return reported
    if running and running.pid == os.getpid():  # a store job may not wait for a terminal
        reason = "it has just arrived, and its route is being checked"
        return SeatHealth(
            generation=binding.generation, harness=binding.harness, state="here", reason=reason
        )
    from relayd.wake.select_route import select_route

    found = select_route(node.home, binding)
    if found and found.route and not running:
        reason = f"{found.health.reason}; but the daemon is down, so nothing wakes it"
        return msgspec.structs.replace(found.health, reason=reason)
    return found.health if found else None


def _describe_contact(contact: NodeContact | None) -> str:
    if contact is None:
        return "not heard from yet"
    if contact.reachable:
        return "in contact now"
    return f"last heard from {format_age(time.time() - contact.last_seen)}"

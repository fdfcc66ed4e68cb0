"""Every interface calls these operations on schedules, which check who is calling."""

import math

import msgspec

from relayd.common.credentials import credential_warnings
from relayd.common.names import require_unique
from relayd.common.text import one_line, require_text
from relayd.common.times import local_time, parse_duration, rfc3339
from relayd.daemon.record import running_daemon
from relayd.mail import sending
from relayd.schedules import requests, table
from relayd.schedules.requests import NewSchedule
from relayd.schedules.table import SchedulePlan, StoredSchedule
from relayd.seats.caller import Actor, Caller, caller_for_seats, identify, is_agent, team_of
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.teams.directory import team_by_id
from relayd_auth.errors import BadInput, NotFound, Refused, TooLarge

NO_DAEMON = "No daemon is running, so nothing scheduled is sent until `relayd up` starts one."


class Schedule(msgspec.Struct, kw_only=True):
    """This is a schedule as it is shown."""

    id: str
    team: str
    sender: str = msgspec.field(name="from")
    to: list[str]
    subject: str
    body: str
    cron: str | None  # None: it is sent once
    timezone: str | None
    next_at: str | None  # None: it failed, and is not tried again
    last_at: str | None
    failure: str | None  # why it was not sent the last time
    warnings: list[str] = []


def add(node: Node, caller: Caller, request: NewSchedule) -> Schedule:
    actor = identify(node, caller_for_seats(node, caller, sending.split_addresses(request.to)))
    require_text(request.body, "body", characters=requests.MAX_BODY)
    due_ms, zone = _first_time(request, node.now_ms())
    draft = sending.Draft(
        to=sending.split_addresses(request.to),
        body=request.body,
        subject=request.subject,
        expires=request.expires,
        urgent=request.urgent,
    )
    plan = SchedulePlan(draft, request.cron, zone, actor.helper, bool(caller.granted_seat))
    new = StoredSchedule(
        id=node.random(6).hex(),
        team=actor.team.id,
        seat=actor.seat.name,
        due_ms=due_ms,
        last_ms=None,
        planned_ms=None if request.cron is None else node.now_ms(),
        failure=None,
        in_doubt=False,
        plan=plan,
    )
    with node.transaction():
        sending.check_draft(actor, draft)
        _require_room(actor)
        table.save(node, new)
    warnings = daemon_warnings(node) + credential_warnings(None, request.subject, request.body)
    return msgspec.structs.replace(_shown(node, new), warnings=warnings)


def daemon_warnings(node: Node) -> list[str]:
    return [] if running_daemon(node.home) else [NO_DAEMON]


def _first_time(request: NewSchedule, now_ms: int) -> tuple[int, str | None]:
    """When it is first due, and the name of its time zone."""
    from relayd.schedules import cron, timing  # only this operation needs apscheduler

    given = [each for each in (request.at, request.delay, request.cron) if each is not None]
    if len(given) != 1:
        raise BadInput(
            "A schedule takes exactly one of `at`, `in` and `cron`.",
            "Give a time such as 14:30, a delay such as 20m, or a cron expression.",
        )
    require_text(given[0], "time", characters=requests.MAX_TIMING)
    if request.delay is not None:
        return now_ms + math.ceil(parse_duration(request.delay) * 1000), None
    name = timing.zone_name(request.timezone)
    zone = timing.load_zone(name)
    if request.cron is not None:
        return cron.Cron(request.cron, zone).next_ms(now_ms), name
    return timing.parse_time(given[0], zone, now_ms), name


def _require_room(actor: Actor) -> None:
    query = "SELECT total(team = ? AND seat = ?), count(*) FROM schedules"
    of_seat, of_node = actor.node.db.row(query, actor.team.id, actor.seat.name)
    for count, most, whose in (
        (of_seat, requests.MAX_PER_SEAT, f"The seat {actor.address}"),
        (of_node, requests.MAX_PER_NODE, "This node"),
    ):
        if count >= most:
            raise TooLarge(f"{whose} has {most:,} schedules, which is the limit.", "Remove one.")


def list_schedules(node: Node, caller: Caller, *, needs_seat: bool = False) -> list[Schedule]:
    return [_shown(node, each) for each in _visible(node, caller, needs_seat)[0]]


def remove(node: Node, caller: Caller, prefix: str, *, needs_seat: bool = False) -> Schedule:
    start = prefix.strip().lower()
    missing = NotFound(
        f"You have no schedule {prefix!r}.", "List them. One that is sent once is gone afterwards."
    )
    with node.transaction():
        query = "SELECT DISTINCT team FROM schedules WHERE instr(id, ?) = 1"
        if not caller.has_chosen_team and len(teams := node.db.column(query, start)) == 1:
            caller = msgspec.structs.replace(caller, team=teams[0].hex())
        visible, is_helper = _visible(node, caller, needs_seat)
        matching = [each for each in visible if start and each.id.startswith(start)]
        found = require_unique(matching, "schedule", prefix, missing)
        if is_helper and not found.plan.by_helper:
            raise Refused(
                "A helper may not remove its agent's schedule.",
                "Leave this to the agent that started you.",
            )
        table.delete(node, found)
    return _shown(node, found)


def _visible(node: Node, caller: Caller, needs_seat: bool) -> tuple[list[StoredSchedule], bool]:
    """A seat's own, or all for the machine's owner; and whether the caller is a helper."""
    if needs_seat or caller.seat or caller.granted_seat or is_agent(node, caller):
        actor = identify(node, caller)
        own = table.select(node, "team = ? AND seat = ?", actor.team.id, actor.seat.name)
        return own, actor.helper
    team = team_of(node, caller).id if caller.team else None
    return table.select(node, "team = coalesce(?, team)", team), False


def _shown(node: Node, stored: StoredSchedule) -> Schedule:
    team, draft = team_by_id(node, stored.team), stored.plan.draft
    seats = Seats(team)
    return Schedule(
        id=stored.id,
        team=team.name,
        sender=seats.address(stored.seat, node.me),
        to=[_present_address(seats, each) for each in draft.to],
        subject=one_line(draft.subject or "") or sending.first_line(draft.body),
        body=draft.body,
        cron=stored.plan.cron and one_line(stored.plan.cron),
        timezone=stored.plan.zone,
        next_at=rfc3339(stored.due_ms) if stored.due_ms else None,
        last_at=rfc3339(stored.last_ms) if stored.last_ms else None,
        failure=stored.failure,
    )


def _present_address(seats: Seats, address: str) -> str:
    """A tag, or an address that leads nowhere, stays as it was written."""
    try:
        seat = seats.find(address)
    except (BadInput, NotFound):
        return address
    if "@" in address and not seat.is_person:
        return f"{seat.label}@{seats.team.node_name(seat.node)}"
    return seats.address(seat.name, seat.node)


def describe(schedule: Schedule) -> str:
    when = f"next at {local_time(schedule.next_at)}" if schedule.next_at else "not tried again"
    if schedule.cron:
        when += f", by {schedule.cron!r} in {schedule.timezone or 'local time'}"
    failed = f" Not sent: {schedule.failure}" if schedule.failure else ""
    return f"{schedule.id} to {one_line(', '.join(schedule.to))}, {when}.{failed}"

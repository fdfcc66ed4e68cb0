"""This module sends the schedules that are due, in the daemon.

One transaction stores the message and moves the schedule on, so a crash cannot part the two.
"""

from functools import partial

from msgspec.structs import replace

from relayd.access.grants import all_grants
from relayd.common.times import local_time, rfc3339
from relayd.daemon.runtime import Runtime
from relayd.mail import sending
from relayd.mail.system_mail import send_system_mail
from relayd.schedules import table
from relayd.schedules.table import StoredSchedule
from relayd.seats.caller import Actor
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.teams.directory import team_by_id
from relayd_auth.errors import Refused, RelaydError

# A timer stands still while the machine sleeps, and knows nothing of a clock that is set.
_LONGEST_WAIT_S = 5.0
_GATHER_S = 0.2
# A schedule that was planned this far in the future was planned by a wrong clock.
_WRONG_CLOCK_MS = 86_400_000
_NEEDS_WORK = f"due_ms <= ?1 OR (due_ms AND planned_ms > ?1 + {_WRONG_CLOCK_MS})"


def start_schedules(runtime: Runtime) -> None:
    store = runtime.store

    async def step() -> float | None:
        for schedule in await store.read(due):
            await store.write(partial(fire, schedule=schedule))
        return await store.read(_wait_s)

    runtime.jobs.start("sending scheduled mail", step, on=store.changed, gather_s=_GATHER_S)


def due(node: Node) -> list[str]:
    query = f"SELECT id FROM schedules WHERE {_NEEDS_WORK} ORDER BY due_ms"
    return node.db.column(query, node.now_ms())


def _wait_s(node: Node) -> float | None:
    first: int | None = node.db.value("SELECT min(due_ms) FROM schedules")
    return first and min(max(first - node.now_ms(), 1) / 1000, _LONGEST_WAIT_S)


def fire(node: Node, schedule: str) -> None:
    """Safe to repeat. However many times were missed, it sends one message."""
    with node.transaction():
        now_ms = node.now_ms()
        for found in table.select(node, f"({_NEEDS_WORK}) AND id = ?2", now_ms, schedule):
            seats = Seats(team_by_id(node, found.team))
            after = replace(found, due_ms=None, last_ms=None, planned_ms=now_ms, in_doubt=False)
            try:
                after = replace(after, due_ms=_next_ms(found, now_ms))
                if found.due_ms and found.due_ms <= now_ms:
                    after = replace(after, last_ms=now_ms, failure=None)
                    _send(seats, found)
            except RelaydError as error:
                after = replace(after, failure=error.cause)
                if error.cause != found.failure:
                    _tell_creator(seats, after)
            if after.due_ms or after.failure:
                table.save(node, after)
            else:
                table.delete(node, after)


def _next_ms(schedule: StoredSchedule, now_ms: int) -> int | None:
    if schedule.plan.cron is None:
        return None
    from relayd.schedules import cron, timing  # the daemon starts faster without apscheduler

    return cron.Cron(schedule.plan.cron, timing.load_zone(schedule.plan.zone)).next_ms(now_ms)


def _send(seats: Seats, schedule: StoredSchedule) -> None:
    team, plan, when = seats.team, schedule.plan, rfc3339(schedule.due_ms or 0)
    node, key = team.node, f"schedule {schedule.id} {when}"
    team.require_membership()
    seat = seats.get(schedule.seat, node.me)
    if seat is None or not seat.is_open or seat.moved_to:
        sender = seats.label(schedule.seat, node.me)
        raise Refused(f"Its sender, {sender}, was removed or moved to another node.")
    granted = ((each.team_id, each.seat) for each in all_grants(node))
    if plan.by_key and (team.id.hex(), seat.name) not in granted:
        raise Refused("The key that added it was revoked.")
    query = "SELECT 1 FROM messages WHERE send_key = ? AND sender = ?"
    if schedule.in_doubt and not node.db.value(query, key, seat.name):
        raise Refused(
            f"It was due at {local_time(when)}, before a backup was restored, "
            "and may have gone then."
        )
    sending.send_scheduled(Actor(seats, seat, helper=plan.by_helper), replace(plan.draft, key=key))


def _tell_creator(seats: Seats, schedule: StoredSchedule) -> None:
    """If its seat is gone, the failure is still a problem in `status`."""
    name = schedule.seat
    seat = seats.get(name, seats.current_node(name, seats.team.node.me))
    if seat and seats.is_open(seat):
        then = f"It is {'tried again at its next time' if schedule.due_ms else 'not tried again'}."
        body = (
            f"The schedule {schedule.id} was not sent. {schedule.failure}\n{then} To drop it, use "
            f"the tool schedule_remove, or on {seats.team.node.name}: "
            f"relayd schedule remove {schedule.id}\n"
        )
        send_system_mail(seats.team, seat, "Scheduled mail was not sent", body)

"""This module stops an agent that was launched into a room, once no browser watches that room."""

import time

from relayd.common.names import short_id
from relayd.control import stop
from relayd.control.actions import DEFAULT_TIMEOUT_S, Stop
from relayd.control.audit_writer import AuditWriter, blank_entry
from relayd.daemon.runtime import Runtime
from relayd.rooms.activity import RoomActivity
from relayd.rooms.directory import Room, is_pinned, room_by_id
from relayd.seats import bindings
from relayd.seats.bindings import Binding
from relayd.seats.directory import Seats
from relayd.seats.manage import RELAYD
from relayd.store.node import Node
from relayd.teams.directory import team_by_id
from relayd_auth.errors import RelaydError

_DEBOUNCE_S = 0.5
_RETRY_S = 600.0  # for one that would not stop


def _launched(node: Node) -> list[tuple[Binding, Room, bool]]:
    """Each agent that has an idle stop, with its room and whether it is pinned."""
    found = []
    for held in bindings.active(node):
        if held.idle_stop and held.room and (room := room_by_id(node, held.room)):
            seats = Seats(team_by_id(node, held.team))
            if (seat := seats.get(held.seat, node.me)) and held.process.liveness() == "alive":
                found.append((held, room, is_pinned(seats, seat)))
    return found


def start_idle_stop(runtime: Runtime) -> None:
    store, activity = runtime.store, runtime.part(RoomActivity)
    since: dict[int, float] = {}  # by generation: its launch, or this daemon's start

    async def look() -> float | None:
        nonlocal since
        launched, waits = await store.read(_launched), []
        now = time.monotonic()
        since = {held.generation: since.get(held.generation, now) for held, _, _ in launched}
        for held, room, pinned in launched:
            if held.idle_stop and not pinned:
                due = max(since[held.generation], activity.last_watched(room)) + held.idle_stop
                if due <= now:
                    due = since[held.generation] = now + _RETRY_S
                    runtime.tasks.start(_stop(runtime, held, room))
                waits.append(due - now)
        return min(waits, default=None)

    runtime.jobs.start("stopping unwatched agents", look, on=store.changed, gather_s=_DEBOUNCE_S)


async def _stop(runtime: Runtime, held: Binding, room: Room) -> None:
    entry = await runtime.store.read(lambda node: blank_entry(node, held.team, node.me, RELAYD))
    trail, how = AuditWriter(runtime, entry), Stop()
    why = f"no browser has watched the room {short_id(room.id)} for {held.idle_stop:g} s"
    trail.note(op=how.op, target=held.seat, text=f"{how.describe()}: {why}", decision="allowed")
    await trail.add_or_abort(outcome="started", reason="An idle stop needs no rule.")
    try:
        await trail.finish(await stop.stop(runtime, held, how, DEFAULT_TIMEOUT_S))
    except RelaydError as error:
        await trail.finish(error)

"""Stopping an agent that was launched into a room, once no browser watches that room."""

import time

from relayd.control import stopping
from relayd.control.actions import DEFAULT_TIMEOUT_S, Stop
from relayd.control.trail import Trail, describe_unread
from relayd.daemon.repeating import on_each_change
from relayd.daemon.runtime import Runtime
from relayd.names import short_id
from relayd.node import Node
from relayd.rooms.activity import Activity
from relayd.rooms.directory import Room, is_pinned, room_by_id
from relayd.seats import bindings
from relayd.seats.bindings import Binding
from relayd.seats.directory import Seats
from relayd.seats.manage import RELAYD
from relayd.teams.directory import team_by_id
from relayd_auth.errors import RelaydError

_GATHER_S = 0.5
_AGAIN_S = 600.0  # for one that would not stop


def _launched(node: Node) -> list[tuple[Binding, Room, bool]]:
    """Each agent that has an idle stop, with its room and whether it is pinned."""
    found = []
    for held in bindings.in_force(node):
        if held.idle_stop and held.room and (room := room_by_id(node, held.room)):
            seats = Seats(team_by_id(node, held.team))
            if (seat := seats.get(held.seat, node.me)) and held.process.fate() == "alive":
                found.append((held, room, is_pinned(seats, room, seat)))
    return found


async def stop_unwatched(runtime: Runtime) -> None:
    store, activity = runtime.store, runtime.part(Activity)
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
                    due = since[held.generation] = now + _AGAIN_S
                    runtime.tasks.start(_stop(runtime, held, room))
                waits.append(due - now)
        return min(waits, default=None)

    await on_each_change(store.changed, look, "cannot look for idle agents", gather_s=_GATHER_S)


async def _stop(runtime: Runtime, held: Binding, room: Room) -> None:
    entry = await runtime.store.read(lambda node: describe_unread(node, held.team, node.me, RELAYD))
    trail, how = Trail(runtime, entry), Stop()
    why = f"no browser has watched the room {short_id(room.id)} for {held.idle_stop:g} s"
    trail.note(op=how.op, target=held.seat, text=f"{how.in_words()}: {why}", decision="allowed")
    await trail.before_acting(outcome="started", reason="An idle stop needs no rule.")
    try:
        await trail.finish(await stopping.stop(runtime, held, how, DEFAULT_TIMEOUT_S))
    except RelaydError as error:
        await trail.finish(error)

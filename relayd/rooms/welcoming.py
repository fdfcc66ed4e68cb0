"""Bringing a newly spawned agent into a room."""

from relayd.daemon.runtime import Runtime
from relayd.mail.notes import tell
from relayd.names import short_id
from relayd.node import Node
from relayd.rooms import talking
from relayd.rooms.directory import Room, is_pinned, pin, room_by_id
from relayd.seats.caller import Actor
from relayd.seats.directory import Seats, exact_address
from relayd.seats.manage import local_seat
from relayd.teams.directory import team_by_id
from relayd_auth.errors import NotFound

_ARRIVES_S = 3.0


async def await_room(runtime: Runtime, team: bytes, room_id: bytes) -> Room:
    """A request is a signal, and may overtake the event that opened the room."""
    room = await runtime.store.until(lambda node: room_by_id(node, room_id), _ARRIVES_S)
    if room and room.team == team:
        return room
    raise NotFound(
        f"The team has no room {short_id(room_id)} here.", "Run `relayd sync`, and ask again."
    )


def welcome(node: Node, room: Room, name: str) -> None:
    seats, short = Seats(team_by_id(node, room.team)), short_id(room.id)
    seat = local_seat(seats, exact_address(name, node.me))
    # It leaves out the room's name: another node chose that, and these words are relayd's.
    body = (
        f"You were launched into the room {short}, and have joined it. Read it with the tool "
        f"room_read, or `relayd room read {short}`. If you have something to add, use the tool "
        f"room_post, or `relayd room post {short} TEXT`. Then end your turn: a person's post or a "
        "mention of you will wake you.\n"
    )
    with node.transaction():
        talking.join(Actor(seats, seat), room)
        if is_pinned(seats, room, seat):  # that was for an earlier agent in this seat
            pin(seats, room, seat, pinned=False)
        tell(seats.team, seat, f"You are in the room {short}", body)

"""This module brings a newly spawned agent into a room."""

from collections.abc import Callable
from functools import partial

from relayd.common.names import short_id
from relayd.daemon.runtime import Runtime
from relayd.mail.system_mail import send_system_mail
from relayd.rooms import posts
from relayd.rooms.directory import Room, is_pinned, pin, room_by_id
from relayd.seats.caller import Actor
from relayd.seats.directory import Seats, exact_address
from relayd.seats.manage import local_seat
from relayd.store.node import Node
from relayd.teams.directory import team_by_id
from relayd_auth.errors import NotFound

_ROOM_TIMEOUT_S = 3.0


async def prepare_room_join(
    runtime: Runtime, team: bytes, room_id: bytes
) -> Callable[[Node, str], None]:
    """A request is a signal, and may overtake the event that opened the room."""
    room = await runtime.store.until(lambda node: room_by_id(node, room_id), _ROOM_TIMEOUT_S)
    if room and room.team == team:
        return partial(_join, room)
    raise NotFound(
        f"The team has no room {short_id(room_id)} here.", "Run `relayd sync`, and ask again."
    )


def _join(room: Room, node: Node, name: str) -> None:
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
        posts.join(Actor(seats, seat), room)
        if is_pinned(seats, seat):  # that was for an earlier agent in this seat
            pin(seats, room, seat, pinned=False)
        send_system_mail(seats.team, seat, f"You are in the room {short}", body)

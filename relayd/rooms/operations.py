"""Each room operation is one function here, which finds the room and the caller's seat in it."""

import msgspec

from relayd.mail.messages import LazyMessages
from relayd.mail.sending import Accepted
from relayd.rooms import directory, files, posts
from relayd.rooms.directory import ListedRoom, Room, room_for
from relayd.rooms.requests import FileRequest, JoinRoomRequest, NewRoom, PostRequest, RoomPin
from relayd.seats.caller import Actor, Caller, binding_of, identify, team_of
from relayd.seats.directory import Seats
from relayd.store.node import Node
from relayd.teams.directory import team_by_id


class RoomFile(msgspec.Struct):
    path: str


def actor_and_room(node: Node, caller: Caller, text: str) -> tuple[Actor, Room]:
    """The room, and who the caller is there. A bound agent stays the seat that it is."""
    room, held = room_for(node, caller, text), binding_of(node, caller)
    if not held or held.ended == "released":
        caller = msgspec.structs.replace(caller, team=room.team.hex())
    return identify(node, caller), room


def create(node: Node, caller: Caller, request: NewRoom) -> ListedRoom:
    return directory.describe(node, directory.open_room(team_of(node, caller), request.name))


def show(node: Node, caller: Caller, room: str) -> ListedRoom:
    """The room may be in any team, unless the caller's is fixed."""
    team = team_of(node, caller).id if caller.team_is_fixed else None
    return directory.describe(node, directory.find_room(node, room, team))


def list_rooms(node: Node, caller: Caller, *, every_team: bool = False) -> list[ListedRoom]:
    only_own = caller.team_is_fixed or not every_team
    return directory.list_rooms(node, team_of(node, caller).id if only_own else None)


def join(
    node: Node, caller: Caller, room: str, request: JoinRoomRequest
) -> tuple[Actor, ListedRoom]:
    actor, found = actor_and_room(node, caller, room)
    posts.join(actor, found, request.wake)
    return actor, directory.describe(node, found)


def leave(node: Node, caller: Caller, room: str) -> tuple[Actor, ListedRoom]:
    actor, found = actor_and_room(node, caller, room)
    posts.leave(actor, found)
    return actor, directory.describe(node, found)


def post(node: Node, caller: Caller, room: str, request: PostRequest) -> Accepted:
    actor, found = actor_and_room(node, caller, room)
    return posts.post(
        actor,
        found,
        request.body,
        reply_to=request.reply_to,
        key=request.key,
        attach=request.attach,
    )


def read(
    node: Node, caller: Caller, room: str, limit: int
) -> tuple[Actor, Room, posts.UnseenPosts]:
    """Pass these to `posts.mark_seen` once the posts have been written out."""
    actor, found = actor_and_room(node, caller, room)
    return actor, found, posts.unseen(actor, found, limit)


def history(node: Node, caller: Caller, room: str, limit: int, before: str | None) -> LazyMessages:
    return posts.latest(node, room_for(node, caller, room), limit, before)


def pin(node: Node, caller: Caller, room: str, request: RoomPin) -> ListedRoom:
    found = room_for(node, caller, room)
    seats = Seats(team_by_id(node, found.team))
    directory.pin(seats, found, seats.find(request.seat), pinned=request.pinned)
    return directory.describe(node, found)


def write_file(node: Node, caller: Caller, room: str, request: FileRequest) -> RoomFile:
    return RoomFile(files.write_file(node, room_for(node, caller, room), anew=request.anew))

"""What the person does in a room."""

from functools import partial

import msgspec

from relayd.control.actions import Order, Spawn
from relayd.control.asking import Control
from relayd.mail.sending import Accepted
from relayd.names import parse_name
from relayd.node import Node
from relayd.rooms import directory, talking
from relayd.rooms.activity import Activity
from relayd.rooms.settings import idle_stop
from relayd.seats.caller import Actor, user_name
from relayd.seats.directory import Seats
from relayd.seats.events import PERSON_MARK
from relayd.teams.directory import find_team, team_by_id
from relayd_api.web.pages.rooms import room_of
from relayd_api.web.rendering import url
from relayd_api.web.table import Action, Done, Page
from relayd_api.web.visit import Visit


class NewRoom(msgspec.Struct):
    team: str
    name: str = ""


class Post(msgspec.Struct):
    body: str = ""
    key: str | None = None


class Launch(msgspec.Struct):
    agent: str
    node: str
    name: str = ""
    project: str | None = None


class Pin(msgspec.Struct):
    seat: str
    pinned: bool


def _person(visit: Visit, node: Node) -> Actor:
    return visit.actor(node, room_of(visit, node).team.hex())


async def open_room(visit: Visit) -> Done:
    new = visit.form(NewRoom)
    room = await visit.store.write(lambda n: directory.open_room(find_team(n, new.team), new.name))
    return Done(go=url("rooms", room.id.hex()))


async def post(visit: Visit) -> Done:
    new = visit.form(Post)

    def write(node: Node) -> Accepted:
        return talking.post(_person(visit, node), room_of(visit, node), new.body, key=new.key)

    return Done(" ".join((await visit.store.write(write)).warnings))


async def typing(visit: Visit) -> Done:
    room = await visit.store.read(partial(room_of, visit))
    visit.runtime.part(Activity).say(room, user_name() + PERSON_MARK)
    return Done()


async def launch(visit: Visit) -> Done:
    asked, room = visit.form(Launch), await visit.store.read(partial(room_of, visit))
    agent = parse_name(asked.agent, "agent")
    spawn = Spawn(agent, asked.project, room=room.id.hex(), idle_stop=idle_stop(visit.runtime.home))
    await visit.store.write(partial(_person, visit))  # asking only reads, so it cannot make a seat
    order = Order(asked.name or agent, spawn, asked.node)
    result = await visit.runtime.part(Control).ask(partial(_person, visit), order, visit.remark)
    return Done(f"Launched {result.seat} on {result.node}.")


async def pin(visit: Visit) -> Done:
    asked = visit.form(Pin)

    def write(node: Node) -> None:
        room = room_of(visit, node)
        seats = Seats(team_by_id(node, room.team))
        directory.pin(seats, room, seats.find(asked.seat), pinned=asked.pinned)

    await visit.store.write(write)
    return Done(f"{'Pinned' if asked.pinned else 'Unpinned'} {asked.seat}.")


PAGES: list[Page | Action] = [
    Action("/rooms", open_room),
    Action("/rooms/{room}/post", post),
    Action("/rooms/{room}/typing", typing),
    Action("/rooms/{room}/launch", launch),
    Action("/rooms/{room}/pin", pin),
]

"""This module handles what the person does in a room."""

from functools import partial

import msgspec

from relayd.control.actions import ControlRequest, Spawn
from relayd.control.client import ControlService
from relayd.mail.sending import Accepted
from relayd.rooms import mentions, operations
from relayd.rooms.activity import RoomActivity
from relayd.rooms.requests import NewRoom, PostRequest, RoomPin
from relayd.rooms.settings import idle_stop
from relayd.seats.caller import Actor, Caller, identify, user_name
from relayd.seats.events import PERSON_SUFFIX
from relayd.store.node import Node
from relayd_api.web.page_request import PageRequest
from relayd_api.web.page_types import FormAction, FormResult, WebPage
from relayd_api.web.pages.outcomes import sent_result
from relayd_api.web.pages.rooms import room_of
from relayd_api.web.render import url


class NewRoomForm(msgspec.Struct):
    team: str
    name: str = ""


class PostForm(msgspec.Struct):
    body: str = ""
    key: str | None = None
    attach: list[str] = []


class LaunchForm(msgspec.Struct):
    agent: str
    node: str
    name: str = ""
    project: str | None = None
    prompt: str | None = None
    model: str | None = None
    resume: bool = False


class MarkMentionsForm(msgspec.Struct):
    until: int


class PinForm(msgspec.Struct):
    seat: str
    pinned: bool


def _caller(call: PageRequest, node: Node) -> Caller:
    return call.caller(room_of(call, node).team.hex())


def _person(call: PageRequest, node: Node) -> Actor:
    return identify(node, _caller(call, node))


async def open_room(call: PageRequest) -> FormResult:
    new = call.form(NewRoomForm)
    caller, request = call.caller(new.team), NewRoom(name=new.name)
    room = await call.store.write(lambda node: operations.create(node, caller, request))
    return FormResult(go=url("rooms", room.id))


async def post(call: PageRequest) -> FormResult:
    new = call.form(PostForm)

    def write(node: Node) -> Accepted:
        request = PostRequest(body=new.body, key=new.key, attach=new.attach)
        return operations.post(node, _caller(call, node), call.path["room"], request)

    return await sent_result(call, await call.store.write(write))


async def typing(call: PageRequest) -> FormResult:
    room = await call.store.read(partial(room_of, call))
    call.runtime.part(RoomActivity).publish(room, user_name() + PERSON_SUFFIX)
    return FormResult()


async def launch(call: PageRequest) -> FormResult:
    asked, room = call.form(LaunchForm), await call.store.read(partial(room_of, call))
    into_room = {"room": room.id.hex(), "idle_stop": idle_stop(call.runtime.home)}
    spawn = Spawn.of(msgspec.structs.asdict(asked) | into_room)
    await call.store.write(partial(_person, call))  # asking only reads, so it cannot make a seat
    order = ControlRequest(asked.name or spawn.agent, spawn, asked.node)
    result = await call.runtime.part(ControlService).ask(partial(_person, call), order, call.remark)
    waits = f" It waits for an answer to: {result.waiting_for}" if result.waiting_for else ""
    return FormResult(f"Launched {result.seat} on {result.node}.{waits}")


async def mark_mentions(call: PageRequest) -> FormResult:
    until = call.form(MarkMentionsForm).until
    await call.store.write(
        lambda node: mentions.mark_all_read(_person(call, node), room_of(call, node), until)
    )
    return FormResult("Marked as read.")


async def pin(call: PageRequest) -> FormResult:
    asked = call.form(PinForm)
    room, request = call.path["room"], RoomPin(seat=asked.seat, pinned=asked.pinned)
    await call.store.write(lambda node: operations.pin(node, _caller(call, node), room, request))
    return FormResult(f"{'Pinned' if asked.pinned else 'Unpinned'} {asked.seat}.")


PAGES: list[WebPage | FormAction] = [
    FormAction("/rooms", open_room),
    FormAction("/rooms/{room}/post", post),
    FormAction("/rooms/{room}/typing", typing),
    FormAction("/rooms/{room}/launch", launch),
    FormAction("/rooms/{room}/pin", pin),
    FormAction("/rooms/{room}/read", mark_mentions),
]

"""The first process of a spawned agent's pane."""

import os
from typing import NoReturn

import msgspec

from relayd.control.definitions import installed
from relayd.home import Home
from relayd.node import Node
from relayd.seats.launching import become
from relayd.seats.manage import add_seat
from relayd.teams.directory import team_by_id


class Launch(msgspec.Struct):
    """What the pane's first process is told. The definition's variables stay out of any argv."""

    home: bytes
    team: bytes
    seat: str
    agent: str
    folder: bytes
    spawned_by: str
    room: bytes | None
    idle_stop: float | None


def launch(packed: str) -> NoReturn:
    """In the new pane: take the seat, and become the agent."""
    told = msgspec.msgpack.decode(bytes.fromhex(packed), type=Launch)
    node = Node.open(Home(os.fsdecode(told.home)))
    definition, program = installed(node.home, told.agent)
    team = team_by_id(node, told.team)
    os.chdir(told.folder)
    os.environ.update({name: os.path.expanduser(value) for name, value in definition.env.items()})
    os.environ["PWD"] = os.getcwd()
    add_seat(team, told.seat, definition.capabilities)
    become(
        team,
        told.seat,
        [program, *definition.argv[1:]],
        spawned_by=told.spawned_by,
        room=told.room,
        idle_stop=told.idle_stop,
    )

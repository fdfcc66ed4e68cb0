"""This module runs the first process of a spawned agent's pane."""

import os
from typing import NoReturn

import msgspec

from relayd.common.home import Home
from relayd.control.owner_environment import PANE_VARIABLES
from relayd.seats.exec_in_seat import exec_in_seat
from relayd.seats.manage import add_seat
from relayd.store.node import Node
from relayd.teams.directory import team_by_id
from relayd_auth.errors import Refused


class LaunchSpec(msgspec.Struct, kw_only=True):
    """The pane's first process reads this from a private file, so tmux sees none of it."""

    home: bytes
    team: bytes
    seat: str
    argv: list[bytes]
    environment: dict[bytes, bytes]
    tags: tuple[str, ...]
    folder: bytes
    conversation: str | None
    spawned_by: str
    room: bytes | None
    idle_stop: float | None
    definition: str | None = None  # A daemon of release 0.1 gives none.
    model: str | None = None


def launch(path_in_hex: str) -> NoReturn:
    """In the new pane: take the seat, and become the agent."""
    try:
        with open(bytes.fromhex(path_in_hex), "r+b") as file:
            told = msgspec.msgpack.decode(file.read(), type=LaunchSpec)
            file.truncate(0)  # It holds keys, and a daemon that is killed would leave it.
    except FileNotFoundError:  # A tmux that hung has caught up.
        raise Refused("This spawn was cancelled.", "Spawn the agent again.") from None
    # The rest of what tmux gave us is from whichever daemon started its server.
    of_pane = {name: os.environ[name] for name in PANE_VARIABLES if name in os.environ}
    os.environ.clear()
    os.environ.update(of_pane)
    os.environb.update(told.environment)
    node = Node.open(Home(os.fsdecode(told.home)))
    team = team_by_id(node, told.team)
    os.chdir(told.folder)
    os.environ["PWD"] = os.getcwd()
    add_seat(team, told.seat, told.tags)
    exec_in_seat(
        team,
        told.seat,
        [os.fsdecode(word) for word in told.argv],
        conversation=told.conversation,
        spawned_by=told.spawned_by,
        definition=told.definition,
        model=told.model,
        room=told.room,
        idle_stop=told.idle_stop,
    )

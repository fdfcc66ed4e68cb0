"""This module manages the saved links, by the names of their peers."""

import os
import shlex
import shutil

from relayd.seats.caller import Caller, refuse_agents
from relayd.store.node import Node
from relayd.teams.known_nodes import find_peer
from relayd_auth.errors import BadInput, NotFound
from relayd_sync.transport.dials import Dial, forget_dial, saved_dials
from relayd_sync.util.sockets import parse_address


def parse_command(command: str, option: str) -> tuple[str, ...]:
    """Split like a shell, with no shell, and pin the program, since a service has another PATH."""
    try:
        program, *arguments = shlex.split(command)
    except ValueError:
        raise BadInput(f"{option} is empty or has an open quote.", "Give one command.") from None
    found = shutil.which(os.path.expanduser(program))
    if found is None:
        raise BadInput(f"There is no program {program!r}.", f"Check the first word of {option}.")
    return (os.path.abspath(found), *arguments)


def make_dial(peer: bytes, at: str | None, via: str | None) -> Dial:
    if at is not None and via is None:
        parse_address(at)
        return Dial(peer, at=at)
    if via is not None and at is None:
        return Dial(peer, via=parse_command(via, "--via"))
    raise BadInput(
        "Say how to reach that node, in one way.",
        "Give --at HOST:PORT, or --via 'ssh HOST relayd tunnel'.",
    )


def remove_peer(node: Node, caller: Caller, name: str) -> None:
    refuse_agents(node, caller, "remove a link")
    dials = saved_dials(node)
    named = [dial.peer for dial in dials if dial.destination == name] or [find_peer(node, name)]
    if named[0] not in {dial.peer for dial in dials}:
        raise NotFound(
            f"This node does not dial {name}.",
            "`relayd peer list` shows those that it does. Remove a link on the side that dials.",
        )
    forget_dial(node, named[0])

"""The saved links, by the names of their peers."""

import os
import shlex
import shutil

from relayd.names import labels, pick, short_id
from relayd.node import Node
from relayd.teams.directory import all_teams
from relayd_auth.errors import BadInput, NotFound
from relayd_sync.dials import Dial, forget_dial, saved_dials
from relayd_sync.sockets import parse_address


def known_nodes(node: Node) -> dict[bytes, str]:
    """The other nodes of all our teams, and any that we dial without knowing its name yet."""
    names = {dial.peer: short_id(dial.peer) for dial in saved_dials(node)}
    for team in all_teams(node):
        names |= {key: each.name for key, each in team.roster.items() if key != node.me}
    return names


def peer_labels(node: Node) -> dict[bytes, str]:
    """As the rosters print them, where our own name may be the reason for a suffix."""
    return labels(known_nodes(node) | {node.me: node.name})


def find_peer(node: Node, name: str) -> bytes:
    return pick(known_nodes(node), name, "other node", "`relayd status` lists the nodes.")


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


def remove_peer(node: Node, name: str) -> None:
    dials = saved_dials(node)
    named = [dial.peer for dial in dials if dial.destination == name] or [find_peer(node, name)]
    if named[0] not in {dial.peer for dial in dials}:
        raise NotFound(
            f"This node does not dial {name}.",
            "`relayd peer list` shows those that it does. Remove a link on the side that dials.",
        )
    forget_dial(node, named[0])

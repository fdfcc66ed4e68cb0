"""This module names the other nodes, across all of this node's teams."""

from relayd.common.names import resolve_name, short_id, unique_labels
from relayd.store.node import Node
from relayd.teams.directory import all_teams
from relayd.teams.members import decoded_roster
from relayd_auth.errors import NotFound
from relayd_sync.transport.dials import saved_dials


def known_nodes(node: Node) -> dict[bytes, str]:
    """The other nodes of all our teams, and any that we dial without knowing its name yet."""
    names = {dial.peer: short_id(dial.peer) for dial in saved_dials(node)}
    for team in all_teams(node):
        names |= decoded_roster(node, team.id).names
    names.pop(node.me, None)
    return names


def peer_labels(node: Node) -> dict[bytes, str]:
    """As the rosters print them, where our own name may be the reason for a suffix."""
    return unique_labels(known_nodes(node) | {node.me: node.name})


def find_peer(node: Node, name: str) -> bytes:
    return resolve_node(node, known_nodes(node), name, "other node")


def resolve_node(node: Node, names: dict[bytes, str], name: str, what: str) -> bytes:
    """One of these nodes, by its name or else a former one."""
    try:
        return resolve_name(names, name, what, "`relayd status` lists the nodes.")
    except NotFound:
        renamed = {key for team in all_teams(node) for key in team.formerly_called(name)}
        if len(found := renamed & names.keys()) != 1:
            raise
        return found.pop()

"""This module renames this node in all of its teams."""

import msgspec

from relayd.common.names import parse_name
from relayd.common.schema_types import Name
from relayd.seats.caller import Caller, refuse_agents
from relayd.store.node import Node
from relayd.teams.directory import Team, all_teams
from relayd.teams.events import NodeRenamed
from relayd.teams.known_nodes import known_nodes, resolve_node
from relayd_auth.errors import Refused


class NodeRename(msgspec.Struct, forbid_unknown_fields=True):
    """This gives this node a new name."""

    name: Name


def rename_node(node: Node, caller: Caller, request: NodeRename, which: str | None = None) -> None:
    """`which`, if given, must name this node. Giving it the name that it has does nothing."""
    name = parse_name(request.name, "node")
    refuse_agents(node, caller, "rename a node")
    with node.transaction():
        everyone = known_nodes(node) | {node.me: node.name}
        if which and resolve_node(node, everyone, which, "node") != node.me:
            raise Refused(
                "A node is renamed on its own machine.",
                f"Run `relayd node rename {name}` on {which}.",
            )
        for team in all_teams(node):
            standing = team.roster.get(node.me) or team.require_membership()
            if standing.is_member and standing.name != name:
                _require_unused(team, name)
                node.record(team.id, NodeRenamed(name))
        node.set_setting("name", name)


def _require_unused(team: Team, name: str) -> None:
    others = {key for key, each in team.members.items() if each == name}
    for key in others.union(team.formerly_called(name)) - {team.node.me}:
        raise Refused(
            f"In {team.name}, the name {name} leads to the node {team.node_name(key)}.",
            "Choose another name.",
        )

"""This module tells a sender about mail that has yet to cross a link."""

from relayd.daemon.record import running_daemon
from relayd.mail.messages import locate, parts_of
from relayd.store.node import Node
from relayd.teams.directory import Team, team_by_id
from relayd_sync.links.report import reachable_nodes, read_report


def transit_warnings(team: Team, nodes: set[bytes]) -> dict[bytes, str]:
    """For each of these nodes that cannot be reached now, why not."""
    if not nodes:
        return {}
    home = team.node.home
    if running_daemon(home) is None:
        return dict.fromkeys(
            nodes,
            "The mail is stored but has not left this machine: the daemon is down. "
            "Run `relayd up`, or `relayd sync` to move it once.",
        )
    reachable = reachable_nodes(home.link_report, team.id)
    broker = read_report(home.link_report).brokers.get(team.id) if nodes - reachable else None
    if broker and broker.carries_mail:
        return {
            key: f"{team.node_name(key)} cannot be reached now. The mail waits on the broker."
            for key in nodes - reachable
        }
    if not reachable:
        return dict.fromkeys(
            nodes,
            "The mail is stored but has not left this machine: no link is up. "
            "It goes by itself when one is; `relayd status` shows why they are down.",
        )
    return {
        key: f"{team.node_name(key)} cannot be reached now. The mail goes when it is back."
        for key in nodes - reachable
    }


def undelivered(node: Node, prefix: str) -> list[str]:
    """Say why a message has not reached all of its recipients' nodes; nothing, once it has."""
    found = locate(node, prefix)
    query = "SELECT node FROM deliveries WHERE pos = ? AND state = 0"
    nodes = {key for part in parts_of(node, found.id) for key in node.db.column(query, part.pos)}
    nodes.discard(node.me)
    warnings = transit_warnings(team_by_id(node, found.team), nodes)
    return sorted({warnings.get(key, "The mail is on its way.") for key in nodes})

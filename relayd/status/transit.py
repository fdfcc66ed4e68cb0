"""What a sender should know about mail that has yet to cross a link."""

from relayd.daemon.record import running_daemon
from relayd.teams.directory import Team
from relayd_sync.report import reachable_nodes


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

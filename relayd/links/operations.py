"""These operations save a link, start the daemon, and wait until the link is up."""

from relayd.daemon import lifecycle
from relayd.links import connect
from relayd.links.model import LinkStatus
from relayd.links.peers import make_dial
from relayd.links.sync_node import SyncFunction
from relayd.seats.caller import Caller
from relayd.seats.people import open_own_mailbox
from relayd.store.node import Node
from relayd.teams.directory import Team, team_by_id
from relayd.teams.known_nodes import find_peer, peer_labels
from relayd_auth.errors import Refused, Unreachable
from relayd_auth.invitations import Invitation
from relayd_sync.transport.dials import teammates

_FIRST_SYNC_S = 3600.0


def join_team(
    node: Node, caller: Caller, token: str, sync: SyncFunction, *, at: str | None, via: str | None
) -> Team:
    invitation = Invitation.parse(token)
    pending = connect.join(node, caller, invitation, make_dial(invitation.inviter, at, via))
    bring_up_link(node, invitation.inviter, sync)
    team = joined_team(node, pending.id)
    open_own_mailbox(team, caller)
    return team


def link_to_member(
    node: Node, caller: Caller, name: str, sync: SyncFunction, *, at: str | None, via: str | None
) -> LinkStatus:
    dial = make_dial(find_peer(node, name), at, via)
    connect.add_link(node, caller, dial)
    return bring_up_link(node, dial.peer, sync)


def joined_team(node: Node, team_id: bytes) -> Team:
    team = team_by_id(node, team_id)
    team.require_membership()
    return team


def bring_up_link(node: Node, peer: bytes, sync: SyncFunction) -> LinkStatus:
    """Start the daemon and wait for the first sync over a link that was just saved."""
    lifecycle.start(node)
    links = sync(node, _FIRST_SYNC_S).links
    if peer not in teammates(node):
        raise Refused(
            "The link is saved, but is not dialled: that node shares no team with this one.",
            "If it has just joined, this clears once this node hears of it from another member. "
            "If it was removed, it must start again in a new RELAYD_HOME.",
        )
    name = peer_labels(node)[peer]
    link = next(link for link in links if (link.peer, link.direction) == (name, "out"))
    if link.state != "up":
        kind = Refused if link.state == "refused" else Unreachable
        raise kind(
            f"The link to {name} is saved, but the daemon cannot bring it up: {link.error}",
            link.next_step or "It keeps trying; see `relayd status`.",
        )
    return link

"""This module makes one-off connections, before a link is saved."""

import asyncio
from collections.abc import Sequence

from relayd.access.membership import record_pending_team
from relayd.daemon.record import running_daemon
from relayd.seats.caller import Caller, refuse_agents
from relayd.store.node import Node
from relayd.teams.directory import Team
from relayd_auth.errors import BadInput, Refused
from relayd_auth.invitations import Invitation
from relayd_sync.links.dialer import connect
from relayd_sync.links.peer_client import PeerClient
from relayd_sync.links.report import read_report
from relayd_sync.replication import protocol
from relayd_sync.replication.frames import CAPABILITY
from relayd_sync.transport.carriers import Carrier
from relayd_sync.transport.dials import Dial, save_dial, saved_dials, teammates
from relayd_sync.transport.login_limit import LoginLimiter
from relayd_sync.transport.ssh import SshEndpoint


def _carrier(node: Node, dial: Dial, jump_settings: Sequence[str] = ()) -> Carrier:
    logins = LoginLimiter(node)
    carrier = Carrier(dial, logins, jump_settings)
    logins.wait(carrier.hosts)
    return carrier


def check_connection(node: Node, dial: Dial, jump_settings: Sequence[str] = ()) -> None:
    """Raise unless the carrier reaches the node with that key."""
    carrier = _carrier(node, dial, jump_settings)

    async def shake_hands() -> None:
        async with connect(SshEndpoint(node.key), carrier):
            pass

    asyncio.run(shake_hands())


def add_link(node: Node, caller: Caller, dial: Dial) -> None:
    refuse_agents(node, caller, "add a link")
    if dial.peer not in teammates(node):
        raise Refused(
            "That node no longer shares a team with this one.", "`relayd status` lists the members."
        )
    check_connection(node, dial)
    save_dial(node, dial)


def join(node: Node, caller: Caller, invitation: Invitation, dial: Dial) -> Team:
    """Redeem the invitation and save the link. The team's log arrives with the next sync."""
    refuse_agents(node, caller, "join a team")
    if invitation.inviter == node.me:
        raise BadInput("This node issued that invitation.", "Run `team join` on the other machine.")
    request = protocol.JoinRequest(invitation.team, invitation.secret, node.name, CAPABILITY)
    carrier = _carrier(node, dial)

    async def ask() -> None:
        async with connect(SshEndpoint(node.key), carrier) as connection:
            await PeerClient(connection, node.key).ask(protocol.JOIN, request)

    asyncio.run(ask())
    with node.transaction():
        save_dial(node, dial)
        return record_pending_team(node, invitation.team, invitation.team_name, invitation.inviter)


def is_up(node: Node, dial: Dial) -> bool:
    """Whether the daemon has this very link up, which saves the login of a proof."""
    links = read_report(node.home.link_report).links if running_daemon(node.home) else []
    connected = any(link.dialled and (link.peer, link.state) == (dial.peer, "up") for link in links)
    return connected and dial in saved_dials(node)

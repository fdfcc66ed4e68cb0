"""One-off connections, made before a link is saved."""

import asyncio

from relayd.node import Node
from relayd.teams.directory import Team
from relayd.teams.membership import expect_team
from relayd_auth.errors import BadInput
from relayd_auth.invitations import Invitation
from relayd_sync import protocol
from relayd_sync.dialer import connect
from relayd_sync.dials import Dial, save_dial
from relayd_sync.peer_client import PeerClient
from relayd_sync.ssh import Endpoint


def prove(node: Node, dial: Dial) -> None:
    """Raise unless the carrier reaches the node with that key."""

    async def shake_hands() -> None:
        async with connect(Endpoint(node.key), dial):
            pass

    asyncio.run(shake_hands())


def add_link(node: Node, dial: Dial) -> None:
    prove(node, dial)
    save_dial(node, dial)


def join(node: Node, invitation: Invitation, dial: Dial) -> Team:
    """Redeem the invitation and save the link. The team's log arrives with the next sync."""
    if invitation.inviter == node.me:
        raise BadInput("This node issued that invitation.", "Run `team join` on the other machine.")
    request = protocol.JoinRequest(invitation.team, invitation.secret, node.name)

    async def ask() -> None:
        async with connect(Endpoint(node.key), dial) as connection:
            await PeerClient(connection, node.key).ask(protocol.JOIN, request)

    asyncio.run(ask())
    with node.transaction():
        save_dial(node, dial)
        return expect_team(node, invitation.team, invitation.team_name, invitation.inviter)

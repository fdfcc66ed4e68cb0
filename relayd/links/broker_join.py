"""This module joins a team through its broker, where the request waits if the inviter sleeps."""

import asyncio
import time
from contextlib import suppress

import msgspec

from relayd.access.membership import expect_team
from relayd.broker.model import BrokerRequest
from relayd.broker.operations import checked_setting
from relayd.daemon import lifecycle
from relayd.links.sync_node import SyncFunction
from relayd.seats.caller import Caller, refuse_agents
from relayd.seats.people import open_own_mailbox
from relayd.store.node import Node
from relayd.teams.directory import Team, team_by_id, team_names
from relayd.teams.members import memberships
from relayd_auth.errors import BadInput, Refused, TimedOut
from relayd_auth.invitations import Invitation
from relayd_sync.broker.settings import (
    BrokerSetting,
    PendingJoin,
    forget_broker,
    save_broker,
    saved_brokers,
)

_FIRST_SYNC_S = 3600.0
_POLL_S = 0.05


def join_through_broker(
    node: Node, caller: Caller, token: str, broker: BrokerRequest, sync: SyncFunction, wait_s: float
) -> Team:
    """If the team that is returned lacks this node, the daemon finishes the join later."""
    refuse_agents(node, caller, "join a team")
    invitation = Invitation.parse(token)
    if invitation.inviter == node.me:
        raise BadInput("This node issued that invitation.", "Run `team join` on the other machine.")
    _save_request(node, invitation, asyncio.run(checked_setting(broker)))
    lifecycle.start(node)
    deadline = time.monotonic() + wait_s
    while _is_unanswered(node, invitation.team) and time.monotonic() < deadline:
        time.sleep(_POLL_S)
    with suppress(TimedOut):
        sync(node, _FIRST_SYNC_S)
    # The history may come from a member's answer, after the sync has emptied the broker.
    deadline = time.monotonic() + wait_s
    while not _is_unanswered(node, invitation.team) and time.monotonic() < deadline:
        if node.me in team_by_id(node, invitation.team).members:
            break
        time.sleep(_POLL_S)
    team = team_by_id(node, invitation.team)
    if node.me in team.members:
        open_own_mailbox(team, caller)
    return team


def _save_request(node: Node, invitation: Invitation, setting: BrokerSetting) -> None:
    with node.transaction():
        own = memberships(node, invitation.team).get(node.me)
        is_member = own and own.is_member and invitation.team in team_names(node)
        team = expect_team(node, invitation.team, invitation.team_name, invitation.inviter)
        if own and own.cuts:
            team.require_membership()
        if not is_member:
            join = _pending_join(node, team.id)
            # Asking again with one invitation must find the answer that has come meanwhile.
            if join is None or join.refusal or join.secret != invitation.secret:
                join = PendingJoin(
                    invitation.inviter, invitation.secret, node.name, node.random(16)
                )
            setting = msgspec.structs.replace(setting, join=join)
        save_broker(node, team.id, setting)


def _pending_join(node: Node, team: bytes) -> PendingJoin | None:
    setting = saved_brokers(node).get(team)
    return setting.join if setting else None


def _is_unanswered(node: Node, team: bytes) -> bool:
    """A refusal is raised, and leaves neither the team nor its broker behind."""
    join = _pending_join(node, team)
    if join and join.refusal:
        with node.transaction():
            forget_broker(node, team)
            node.db.run("DELETE FROM teams WHERE id = ?", team)
        raise Refused(*join.refusal)
    return join is not None

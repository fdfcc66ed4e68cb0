"""This module issues invitations, and redeems each one once."""

import hashlib

from relayd.access.membership import admit, require_admin
from relayd.common.times import local_time, rfc3339
from relayd.seats.caller import Caller, refuse_agents, team_of
from relayd.store.node import Node
from relayd.teams.members import memberships
from relayd_auth.errors import Refused
from relayd_auth.invitations import Invitation

TABLES = """
CREATE TABLE invitations (
    secret_hash BLOB PRIMARY KEY,
    team BLOB NOT NULL,
    expires_ms INTEGER NOT NULL,
    redeemed_by BLOB
) WITHOUT ROWID;
"""
_ASK_AGAIN = "Ask for a new one: `relayd team invite TEAM` on the inviting node."


def invite(node: Node, caller: Caller, lasts_s: float) -> Invitation:
    team = team_of(node, caller)
    refuse_agents(node, caller, "invite a node")
    require_admin(team)
    secret = node.random(16)
    with node.transaction():
        row = (hashlib.sha256(secret).digest(), team.id, node.now_ms() + int(lasts_s * 1000))
        node.db.run("INSERT INTO invitations VALUES (?, ?, ?, NULL)", *row)
    return Invitation(team.id, team.name, node.me, secret)


def redeem(
    node: Node, team: bytes, key: bytes, name: str, secret: bytes, *, may_be_replay: bool = False
) -> None:
    """A request that a broker can replay must not bring back a node that has left since."""
    secret_hash = hashlib.sha256(secret).digest()
    with node.transaction():
        row = node.db.row(
            "SELECT expires_ms, redeemed_by FROM invitations WHERE secret_hash = ? AND team = ?",
            secret_hash,
            team,
        )
        if row is None:
            raise Refused("That node issued no such invitation.", _ASK_AGAIN)
        expires_ms, redeemed_by = row
        if redeemed_by not in (None, key):
            raise Refused("The invitation was already used by another node.", _ASK_AGAIN)
        if may_be_replay and redeemed_by and memberships(node, team)[key].has_left:
            raise Refused("The invitation was already used, before that node left.", _ASK_AGAIN)
        if redeemed_by is None and node.now_ms() > expires_ms:
            when = local_time(rfc3339(expires_ms))
            raise Refused(f"The invitation expired at {when}.", _ASK_AGAIN)
        admit(node, team, key, name)
        node.db.run(
            "UPDATE invitations SET redeemed_by = ? WHERE secret_hash = ?", key, secret_hash
        )
